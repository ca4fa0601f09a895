layers += static_library(
  'collective',
  'revocation.cpp',
  'call.cpp',
  'call_history.cpp',
  'deadlock_detector.cpp',
  'departure.cpp',
  'group.cpp',
  'group_table.cpp',
  'algorithms/schedule.cpp',
  'collective_runner.cpp',
  kwargs: layer,
)
