launcher = static_library(
  'launcher',
  'run/root_cause.cpp',
  'run/cores.cpp',
  'doctor/doctor.cpp',
  'run/job_directory.cpp',
  'run/launcher.cpp',
  'run/descendants.cpp',
  'run/rank_processes.cpp',
  'run/recovery_directory.cpp',
  'run/signals.cpp',
  'run/start_rank.cpp',
  'run/supervisor.cpp',
  job_control_sources,
  survey_sources,
  '../pools/fault_guard.cpp',
  '../pools/mapping.cpp',
  override_options: layer['override_options'],
  include_directories: private_headers,
  dependencies: [boost, fmt],
)
launcher_dep = declare_dependency(
  link_with: launcher,
  include_directories: private_headers,
  dependencies: [boost, fmt],
)

json = dependency('nlohmann_json')
oriel_command = executable(
  'oriel',
  'bench/bench_command.cpp',
  'dataplane/dataplane_command.cpp',
  'dataplane/settings.cpp',
  'doctor/doctor_command.cpp',
  'logger/logger_command.cpp',
  'main.cpp',
  'run/run_command.cpp',
  'serve/serve_command.cpp',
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
  cpp_args: ['-DORIEL_HAS_XDP=' + has_xdp.to_string(), '-DORIEL_HAS_VERBS=' + ibverbs.found().to_string()],
  override_options: layer['override_options'] + ['optimization=0'],  # It only parses and prints, with libraries that are slow to optimise.
  install: true,
  install_rpath: '$ORIGIN' / ways['bindir']['libdir'],
)
meson.override_find_program('oriel', oriel_command)
