# Jobs that run into the system's limits on threads, memory and file size.

# It replaces `operator new` and `pthread_create`, so it is a program of its own.
api_limits = executable(
  'api_limits',
  'backing_test.cpp',
  'dataplane_test.cpp',
  'heap_test.cpp',
  'recovery_test.cpp',
  'refusals.cpp',
  'start_test.cpp',
  'workloads.cpp',
  cpp_args: '-DORIEL_COMMAND="@0@"'.format(oriel_command.full_path()),
  link_whole: api_harness,
  include_directories: private_headers,
  dependencies: api_dependencies,
  override_options: ['optimization=0'],
)

# A sweep tries every other allocation on shm with caller progress, and fewer elsewhere.
heap = {'program': api_limits, 'ranks': 2, 'filter': 'FullHeap.*:ExhaustedNode.*'}
sparsely = {'env': {'ORIEL_TEST_STRIDE': '13'}}
api_jobs += {
  'full_heap_shm': heap + {'local': 'shm', 'env': {'ORIEL_TEST_STRIDE': '2'}},
  'full_heap_backlog': heap + {'local': 'shm', 'filter': 'LargeBacklog.*'},
  'full_heap_pinned': heap + sparsely + {'local': 'shm', 'progress': 'pinned'},
  'full_heap_memif': heap + sparsely,
  'full_heap_dataplane_client': heap + sparsely + {'progress': 'dataplane'},
  'full_heap_in_dataplane': {'program': api_limits, 'filter': 'DataplaneWithAFullHeap.*'} + sparsely,
  'limits_at_start': {'program': api_limits, 'filter': 'Starting*:AnError.*'},
  'limits_at_dpdk_start': {
    'program': api_limits,
    'filter': 'Starting.*OnDescriptors:Starting.*Thread*',
    'env': {'ORIEL_WIRE': 'memif'},
  },
  'limits_under_recovery': {
    'program': api_limits,
    'filter': 'UnderRecovery.*',
    'env': {'ORIEL_TEST_STRIDE': sanitized ? '199' : '61'},
  },
  'file_size_limit': {'program': api_limits, 'ranks': 2, 'filter': 'FileSizeLimit.*'},
}
