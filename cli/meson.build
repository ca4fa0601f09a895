launcher = static_library(
  'launcher',
  'cores.cpp',
  'doctor.cpp',
  'job_directory.cpp',
  'launcher.cpp',
  'leftovers.cpp',
  'rank_exit.cpp',
  'rank_processes.cpp',
  'recovery_directory.cpp',
  'signals.cpp',
  'start_rank.cpp',
  'supervisor.cpp',
  'verbs_ports.cpp',
  board_sources,
  survey_sources,
  '../pools/mapping.cpp',
  include_directories: private_headers,
  dependencies: [boost, fmt],
)
launcher_dep = declare_dependency(
  link_with: launcher,
  include_directories: private_headers,
  dependencies: [boost, fmt],
)

# The way from bindir to libdir, so that the command finds liboriel wherever the prefix is moved.
bindir_to_libdir = run_command(
  'realpath',
  '--canonicalize-missing',
  '--no-symlinks',
  '--relative-to',
  get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'),
  check: true,
).stdout().strip()

json = dependency('nlohmann_json')
oriel_command = executable(
  'oriel',
  'dataplane_command.cpp',
  'dataplane_settings.cpp',
  'logger_command.cpp',
  'main.cpp',
  'run_command.cpp',
  'serve_command.cpp',
  'stat/rows.cpp',
  'stat/stat_command.cpp',
  'stat/telemetry_client.cpp',
  dependencies: [
    launcher_dep,
    bench_command_dep,
    oriel_dep,
    dependency('CLI11'),
    json,
    dependency('tomlplusplus'),
  ],
  override_options: ['optimization=0'],  # It only parses and prints, with libraries that are slow to optimise.
  install: true,
  install_rpath: '$ORIGIN' / bindir_to_libdir,
)
