layers += static_library(
  'collective',
  'alarm.cpp',
  'groups.cpp',
  'reduction.cpp',
  'schedule.cpp',
  'team.cpp',
  kwargs: layer,
)
