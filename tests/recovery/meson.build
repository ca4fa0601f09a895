# Each scenario is a job under `oriel run --recover`, which a test in job_test.cpp starts and judges.
recovery_scenarios = executable(
  'recovery_scenarios',
  'checkpoint_scenarios.cpp',
  'collective_scenarios.cpp',
  'mistake_scenarios.cpp',
  'refusal_scenarios.cpp',
  'replay_scenarios.cpp',
  link_whole: api_harness,
  dependencies: api_dependencies,
  override_options: ['optimization=0'],
)

recovery_test = executable(
  'recovery_test',
  '../cli/command.cpp',
  'full_disk_test.cpp',
  'job_test.cpp',
  'log_test.cpp',
  job_control_sources,
  files('../../base/heap.cpp', '../../pools/fault_guard.cpp'),
  files('../../base/error.cpp', '../../pools/mapping.cpp', '../../recovery/log.cpp'),
  cpp_args: [
    '-DORIEL_COMMAND="@0@"'.format(oriel_command.full_path()),
    '-DORIEL_STORED_LOGS="@0@"'.format(meson.current_source_dir() / 'stored_by_0.1.tar.gz'),
    '-DORIEL_SCENARIOS="@0@"'.format(recovery_scenarios.full_path()),
  ],
  include_directories: private_headers,
  dependencies: [layer['dependencies'], gtest, gmock],
  override_options: ['optimization=0'],
)

foreach name, filter : {
  'files': 'AFullDisk.*:ALog.*:ANumberSet.*',
  'replay': '*Recovering.*',
  'failures': 'ARecoveringJob.*',
  'logger': 'ALogger.*',
}
  test(
    'recovery_' + name,
    recovery_test,
    args: '--gtest_filter=' + filter,
    depends: [oriel_command, recovery_scenarios],
    suite: 'recovery',
    timeout: 240,
  )
endforeach

test(
  'recovery_across_hosts',
  find_program('across_hosts_test.sh'),
  args: [oriel_command, auction],
  suite: 'recovery',
  timeout: 120,
)

test(
  'recovery_through_dataplane',
  with_dataplane,
  args: ['ORIEL_PROGRESS', oriel_command, 'memif', '1', oriel_command, 'run', '-n', '3', '--recover']
  + ['--', auction, '1000', '100', '3', '1'],
  suite: 'recovery',
  timeout: 120,
)
