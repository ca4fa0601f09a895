gtest = dependency('gtest', main: true, required: get_option('tests'))
gtest_without_main = dependency('gtest', required: get_option('tests'))
gmock = dependency('gmock', required: get_option('tests'))
if not (gtest.found() and gmock.found())
  subdir_done()
endif

subdir('api')
subdir('bench')
subdir('cli')
subdir('examples')
subdir('install')
