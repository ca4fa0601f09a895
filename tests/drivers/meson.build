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
