# Jobs that contend for locks.

named_locks = executable(
  'named_locks',
  'named_lock_test.cpp',
  link_whole: api_harness,
  dependencies: api_dependencies,
  override_options: ['optimization=0'],
)
api_jobs += {'named_locks': {'program': named_locks, 'filter': 'NamedLocks.*'}}
