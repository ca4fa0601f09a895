google_benchmark = dependency('benchmark', required: get_option('benchmarks'))
if not google_benchmark.found()
  subdir_done()
endif

oriel_suites = executable(
  'oriel_suites',
  'dataplane.cpp',
  'drivers.cpp',
  'far_side.cpp',
  'idle_peers.cpp',
  'main.cpp',
  'matching.cpp',
  'pools.cpp',
  'reductions.cpp',
  'executors.cpp',
  'transport.cpp',
  'windows.cpp',
  dependencies: [layers_dep, oriel_dep, google_benchmark],
)

test('suites_smoke', find_program('smoke_test.sh'), args: oriel_suites, suite: 'bench', timeout: 120)
