window_sources = files(
  'epochs.cpp',
  'pscw.cpp',
  'fences.cpp',
  'flush.cpp',
  'locks.cpp',
  'offload.cpp',
  'create.cpp',
  'named.cpp',
  'operations.cpp',
  'options.cpp',
  'windows.cpp',
)
