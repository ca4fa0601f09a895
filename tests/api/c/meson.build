# Tests of oriel/oriel.h. Every rank of a job runs the same executable.

c_behaviours = executable(
  'c_behaviours',
  'attach_test.cpp',
  'bad_input_test.cpp',
  'collective_test.cpp',
  'constant_test.cpp',
  'epoch_test.cpp',
  'group_test.cpp',
  'job.cpp',
  'message_test.cpp',
  'node_test.cpp',
  'operation_test.cpp',
  'window_test.cpp',
  cpp_args: '-DORIEL_TEST_VERSION="@0@"'.format(meson.project_version()),
  link_whole: api_harness,
  dependencies: api_dependencies,
  override_options: ['optimization=0'],
)

# The tests of `OwnNode` each join the job anew, so they cannot run beside the shared node.
foreach name, job : {
  'alone': {'ranks': 1, 'wire': 'auto'},
  'shm_3': {'ranks': 3, 'wire': 'auto'},
  'memif_3': {'ranks': 3, 'wire': 'memif'},
  'nodes_on_shm': {'ranks': 2, 'wire': 'auto', 'filter': 'OwnNode.*'},
  'nodes_on_memif': {'ranks': 2, 'wire': 'memif', 'filter': 'OwnNode.*'},
}
  test(
    'c_' + name,
    job['wire'] == 'auto' ? in_own_network : find_program('env'),
    args: [
      [oriel_command, 'run', '-n', job['ranks'].to_string(), '--wire', job['wire']],
      ['--', c_behaviours, '--gtest_filter=' + job.get('filter', '-OwnNode.*')],
    ],
    suite: 'c',
    timeout: 120,
  )
endforeach
