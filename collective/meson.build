layers += static_library(
  'collective',
  'alarm.cpp',
  'group.cpp',
  'groups.cpp',
  'reduction.cpp',
  'schedule.cpp',
  kwargs: layer,
)
