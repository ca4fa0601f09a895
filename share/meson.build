share = get_option('datadir') / 'oriel'
install_data('dataplane.toml', 'oriel.lua', install_dir: share)
configure_file(
  input: 'oriel-dataplane.service.in',
  output: 'oriel-dataplane.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: share,
)

foreach file : ['orielConfig.cmake', 'orielConfigVersion.cmake']
  configure_file(
    input: file + '.in',
    output: file,
    format: 'cmake@',
    configuration: {
      'version': meson.project_version(),
      'soversion': soversion,
      'libdir_to_bindir': ways['libdir']['bindir'],
      'libdir_to_includedir': ways['libdir']['includedir'],
    },
    install_dir: get_option('libdir') / 'cmake' / 'oriel',
  )
endforeach

# Named by flags and not by target, so that users need none of the dependencies' headers.
import('pkgconfig').generate(
  name: 'oriel',
  description: 'Kernel-bypass messages and one-sided memory access',
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-loriel'],
)
