# Jobs and services on hosts that each test makes for itself, of network namespaces.
hosts_jobs = executable(
  'hosts_jobs',
  '../shm/job.cpp',
  'auto_test.cpp',
  'hosts.cpp',
  'root_test.cpp',
  'service_test.cpp',
  cpp_args: '-DORIEL_COMMAND="@0@"'.format(oriel_command.full_path()),
  dependencies: [launcher_dep, oriel_dep, gtest_without_main, threads],
  override_options: ['optimization=0'],
)

foreach name, filter : {'root': 'Root.*', 'auto_wire': 'Auto.*', 'named_services': 'Service.*'}
  test(name, hosts_jobs, args: '--gtest_filter=' + filter, depends: oriel_command, suite: 'api', timeout: 120)
endforeach
