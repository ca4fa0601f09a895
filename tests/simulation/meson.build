test(
  'simulation',
  executable(
    'simulation_test',
    'giving_up_test.cpp',
    'network.cpp',
    '../match/matching_test.cpp',
    '../rma/access_test.cpp',
    '../transport/connection_test.cpp',
    '../transport/recovery_test.cpp',
    dependencies: [layers_dep, gtest],
    override_options: ['optimization=0'],  # The clock is virtual, so only the build's time matters.
  ),
  timeout: 180,
)
