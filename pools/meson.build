# base/ and telemetry/ are too small to be worth a compilation unit each.
layers = []
layers += static_library(
  'pools',
  base_sources,
  telemetry_sources,
  'arena.cpp',
  'eal.cpp',
  'fault_guard.cpp',
  'headroom.cpp',
  'mapping.cpp',
  'mbuf_stack.cpp',
  'registration_cache.cpp',
  'segment.cpp',
  'unmap_watch.cpp',
  kwargs: layer,
)
