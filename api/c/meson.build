c_sources = files(
  'boundary.cpp',
  'collectives.cpp',
  'epochs.cpp',
  'groups.cpp',
  'layouts.cpp',
  'messages.cpp',
  'node.cpp',
  'operations.cpp',
  'options.cpp',
  'requests.cpp',
  'windows.cpp',
)
