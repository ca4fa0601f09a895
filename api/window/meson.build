window_sources = files(
  'epochs.cpp',
  'fences.cpp',
  'flush.cpp',
  'locks.cpp',
  'operations.cpp',
  'pscw.cpp',
  'setup.cpp',
  'windows.cpp',
)
