gtest = dependency('gtest', main: true, required: get_option('tests'))
gtest_without_main = dependency('gtest', required: get_option('tests'))
gmock = dependency('gmock', required: get_option('tests'))
if not (gtest.found() and gmock.found())
  subdir_done()
endif

sanitizer = get_option('b_sanitize')
sanitized = sanitizer != 'none'

# Most jobs spend their time waiting, so they run side by side, and the slow ones start first. A job
# runs alone, after all those, if it keeps two cores busy or watches the whole machine.
slow = {'priority': 1}
alone = {'priority': -1, 'is_parallel': false}

# The suite `full` is what only `scripts/test --full` runs: combinations that the pairwise ones cover.
# CI also runs the suite `rebuilds`, which compiles the whole tree again with other options.
full_if_sanitized = sanitized ? ['full'] : []

# Each program that links the layers would optimise them anew, so that is done once for all the tests.
# GCC 12 crashes if it splits such a link into partitions.
if whole_program.length() > 0
  layers_object = custom_target(
    input: layers,
    output: 'layers.o',
    command: [
      [compiler.cmd_array(), '-r', whole_program, '-flto-partition=none', '-flinker-output=nolto-rel'],
      ['-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive'],
    ],
  )
  layers_dep = declare_dependency(
    include_directories: private_headers,
    sources: layers_object,
    dependencies: layer['dependencies'],
  )
endif

in_namespaces = find_program('support/in_namespaces')
in_own_network = find_program('support/in_own_network')
with_dataplane = find_program('support/with_dataplane')
with_progress = find_program('support/with_progress')
leak_suppressions = files('support/leak_suppressions.cpp')

# The others use the harness of the first, and the simulator and fuzz targets of the next two.
subdir('api')
subdir('fuzz')
subdir('simulation')

subdir('api/c')
subdir('api/shm')
subdir('bench')
subdir('cli')
subdir('collective')
subdir('dataplane')
subdir('dataplane/daemon')
subdir('datatype')
subdir('docs')
subdir('drivers')
subdir('drivers/verbs')
subdir('examples')
subdir('install')
subdir('interop/mpi')
subdir('lab')
subdir('lint')
subdir('match')
subdir('pools')
subdir('recovery')
subdir('rma')
subdir('threads')
subdir('transport')
