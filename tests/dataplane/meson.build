test(
  'dataplane',
  executable(
    'dataplane_test',
    'biased_lock_test.cpp',
    'config_test.cpp',
    'backoff_test.cpp',
    'pinned_test.cpp',
    'executor_test.cpp',
    'sleep_test.cpp',
    'waking_test.cpp',
    dependencies: [layers_dep, gtest],
    override_options: ['optimization=0'],
  ),
  suite: ['dataplane', 'threads'],
  timeout: 120,
  kwargs: alone,
)
