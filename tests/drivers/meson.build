test(
  'drivers',
  executable(
    'drivers_test',
    'dma_map_test.cpp',
    'ethdev_test.cpp',
    'options_test.cpp',
    dependencies: [layers_dep, gtest],
    override_options: ['optimization=0'],
  ),
  suite: 'drivers',
  timeout: 120,
)
