test(
  'datatypes',
  executable(
    'datatypes_test',
    'reduction_test.cpp',
    'typemap_test.cpp',
    dependencies: [layers_dep, gtest],
    override_options: ['optimization=0'],
  ),
  suite: 'collective',
  timeout: 120,
)
