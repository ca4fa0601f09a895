test(
  'pools',
  executable(
    'pools_test',
    'eal_test.cpp',
    'fault_guard_test.cpp',
    'free_ranges_test.cpp',
    'mapping_test.cpp',
    'pool_test.cpp',
    'registration_cache_test.cpp',
    'reserve_test.cpp',
    dependencies: [layers_dep, gtest],
    override_options: ['optimization=0'],
  ),
  suite: 'pools',
  timeout: 120,
  kwargs: alone,  # Other tests would change the count of free hugepages.
)
