collective_test = executable(
  'collective_test',
  'algorithm_test.cpp',
  'engine_test.cpp',
  link_with: network,
  dependencies: [layers_dep, gtest],
  override_options: ['optimization=1'],
)
test('collectives', collective_test, timeout: 180)
