# The parts of the shared-memory wire, in one process.
test(
  'shm_parts',
  executable(
    'shm_parts',
    '../../transport/shm/connection_test.cpp',
    '../../rma/mapped/lock_test.cpp',
    '../../drivers/shm/ring_test.cpp',
    '../../drivers/shm/service_driver_test.cpp',
    dependencies: [layers_dep, gtest],
    override_options: ['optimization=0'],
  ),
  suite: 'shm',
  timeout: 120,
)

idle_rank = executable('idle_rank', 'idle_rank.cpp', dependencies: oriel_dep)

# Whole jobs through the public API. The test forks their ranks, so it can stop and kill them.
shm_jobs = executable(
  'shm_jobs',
  '../../cli/command.cpp',
  'copy_test.cpp',
  'fairness_test.cpp',
  'cross_memory.cpp',
  'job.cpp',
  'large_job_test.cpp',
  'leftovers_test.cpp',
  'mapped_test.cpp',
  'privacy_test.cpp',
  cpp_args: [
    '-DORIEL_COMMAND="@0@"'.format(oriel_command.full_path()),
    '-DORIEL_IDLE_RANK="@0@"'.format(idle_rank.full_path()),
  ],
  dependencies: [launcher_dep, oriel_dep, gtest_without_main, threads],
  export_dynamic: true,  # so that liboriel calls the `process_vm_readv` that counts
  override_options: ['optimization=0'],
)

foreach name, filter : {
  'shm_jobs': '-AnotherUser.*:Crowd.*:LargeJob.*',
  'shm_another_user': 'AnotherUser.*',
  'shm_crowd': 'Crowd.*',
  'shm_large_job': 'LargeJob.*',
}
  test(
    name,
    shm_jobs,
    args: '--gtest_filter=' + filter,
    depends: [oriel_command, idle_rank],
    suite: 'shm',
    timeout: 120,
    kwargs: alone,
  )
endforeach
