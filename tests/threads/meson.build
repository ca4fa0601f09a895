# The suite that ThreadSanitizer runs. It builds only what these tests need, so they have a program
# of their own.
threads_test = executable(
  'threads_test',
  'c_test.cpp',
  'dpdk_suppressions.cpp',
  'engines_test.cpp',
  'message_test.cpp',
  'region_test.cpp',
  'window_test.cpp',
  include_directories: private_headers,
  link_whole: api_harness,
  dependencies: api_dependencies,
  override_options: ['optimization=0'],
)

foreach wire : ['shm', 'memif']
  foreach seat : ['caller', 'pinned']
    test(
      f'threads_@wire@_@seat@',
      find_program('../support/with_progress'),
      args: [seat, oriel_command, 'run', '-n', '2', '--wire', wire, '--', threads_test],
      suite: 'threads',
      is_parallel: false,
      timeout: 120,
    )
  endforeach
endforeach

test(
  'threads_dataplane',
  with_dataplane,
  args: [
    ['ORIEL_PROGRESS', oriel_command, 'memif', '2'],
    [oriel_command, 'run', '-n', '2', '--', threads_test],
  ],
  suite: 'threads',
  is_parallel: false,
  timeout: 120,
)
