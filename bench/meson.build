bench_command_dep = declare_dependency(
  link_with: static_library(
    'bench_command',
    'command.cpp',
    include_directories: private_headers,
    dependencies: [fmt, oriel_dep],
  ),
  include_directories: private_headers,
  dependencies: [fmt, oriel_dep],
)
