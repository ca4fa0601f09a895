test(
  'datatypes',
  executable(
    'datatypes_test',
    'layout_test.cpp',
    'reduction_test.cpp',
    'shape_test.cpp',
    dependencies: [layers_dep, oriel_dep, gtest],
    override_options: ['optimization=0'],
  ),
  suite: 'collective',
  timeout: 120,
)
