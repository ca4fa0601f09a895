fuzz_targets = files('session_target.cpp', 'wire_targets.cpp')

# Only scripts/fuzz builds this. The simulation's tests run the targets too.
executable(
  'fuzzer',
  'fuzzer.cpp',
  fuzz_targets,
  dependencies: layers_dep,
  link_args: '-fsanitize=fuzzer',
  build_by_default: false,
)
