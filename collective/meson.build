layers += static_library(
  'collective',
  'alarm.cpp',
  'call.cpp',
  'call_history.cpp',
  'deadlock_detector.cpp',
  'departure.cpp',
  'group.cpp',
  'groups.cpp',
  'reduction.cpp',
  'schedule.cpp',
  'team.cpp',
  kwargs: layer,
)
