share = get_option('datadir') / 'oriel'
install_data('dataplane.toml', 'oriel.lua', install_dir: share)
configure_file(
  input: 'oriel-dataplane.service.in',
  output: 'oriel-dataplane.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: share,
)
