# A sanitized library cannot be loaded by a program that is built the ordinary way.
if not sanitized
  foreach check : ['pkg_config', 'c_example', 'tutorial', 'cmake', 'deb', 'subproject', 'headers', 'symbols', 'unit']
    test(
      'install_' + check,
      find_program('check_install'),
      args: [check, compiler.cmd_array()],
      env: {
        'BUILD_ROOT': meson.project_build_root(),
        'SOURCE_ROOT': meson.project_source_root(),
        'PREFIX': get_option('prefix'),
        'BINDIR': get_option('prefix') / get_option('bindir'),
        'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
        'LIBDIR': get_option('prefix') / get_option('libdir'),
      },
      depends: [liboriel, oriel_command, mpi_layers],
      suite: ['install'] + (check == 'subproject' ? ['rebuilds'] : []),
      timeout: 900,
      kwargs: {'deb': alone, 'subproject': slow}.get(check, {}),  # The first runs Ninja on this build.
    )
  endforeach
endif
