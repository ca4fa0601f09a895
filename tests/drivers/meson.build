drivers_test = executable(
  'drivers_test',
  'dma_map_test.cpp',
  'ethdev_test.cpp',
  'options_test.cpp',
  'steering_test.cpp',
  dependencies: [layers_dep, gtest],
  override_options: ['optimization=0'],
)
test('drivers', drivers_test, suite: 'drivers', timeout: 120)

udp_test = executable(
  'udp_test',
  'udp_test.cpp',
  dependencies: [layers_dep, gtest, gmock],
  override_options: ['optimization=0'],
)
test('udp', in_own_network, args: udp_test, suite: 'drivers', timeout: 120)
