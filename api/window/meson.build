window_sources = files(
  'epochs.cpp',
  'exposures.cpp',
  'fences.cpp',
  'flush.cpp',
  'locks.cpp',
  'lodging.cpp',
  'making.cpp',
  'named.cpp',
  'operations.cpp',
  'options.cpp',
  'windows.cpp',
)
