layers += static_library('collective', 'group.cpp', 'groups.cpp', 'reduction.cpp', 'schedule.cpp', kwargs: layer)
