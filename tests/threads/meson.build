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

# Each sanitizer meets each wire and each progress mode once.
pairwise = {'thread': ['shm_caller', 'memif_pinned'], 'address,undefined': ['shm_pinned', 'memif_caller']}
foreach wire : ['shm', 'memif']
  foreach progress : ['caller', 'pinned']
    name = f'@wire@_@progress@'
    test(
      'threads_' + name,
      with_progress,
      args: [progress, oriel_command, 'run', '-n', '2', '--wire', wire, '--', threads_test],
      suite: ['threads'] + (name in pairwise.get(sanitizer, [name]) ? [] : ['full']),
      timeout: 120,
      kwargs: alone,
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
  timeout: 120,
  kwargs: alone,
)
