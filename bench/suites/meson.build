google_benchmark = dependency('benchmark', required: get_option('benchmarks'))
if not google_benchmark.found()
  subdir_done()
endif

oriel_suites = executable(
  'oriel_suites',
  'drivers.cpp',
  'matching.cpp',
  'pools.cpp',
  'reductions.cpp',
  'seats.cpp',
  'transport.cpp',
  'windows.cpp',
  dependencies: [layers_dep, oriel_dep, google_benchmark, compiler.find_library('benchmark_main')],
)

test('suites_smoke', find_program('smoke_test.sh'), args: oriel_suites, suite: 'bench', timeout: 120)
