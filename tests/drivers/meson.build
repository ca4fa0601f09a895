test(
  'drivers',
  executable(
    'drivers_test',
    'ethdev_test.cpp',
    'options_test.cpp',
    dependencies: [layers_dep, gtest],
    override_options: ['optimization=0'],
  ),
  suite: 'drivers',
  timeout: 120,
)
