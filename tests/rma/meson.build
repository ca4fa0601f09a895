# Windows' locks on the simulated network.

rma_test = executable(
  'rma_test',
  'cancel_test.cpp',
  'fairness_test.cpp',
  'flush_all_test.cpp',
  'hardware_lock_test.cpp',
  link_with: network,
  dependencies: [layers_dep, gtest],
  override_options: ['optimization=0'],  # The clock is virtual, so only the build's time matters.
)
test('rma', rma_test, timeout: 180)
