window_sources = files(
  'epochs.cpp',
  'exposures.cpp',
  'fences.cpp',
  'flush.cpp',
  'locks.cpp',
  'making.cpp',
  'operations.cpp',
  'options.cpp',
  'windows.cpp',
)
