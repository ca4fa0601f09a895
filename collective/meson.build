layers += static_library('collective', 'group.cpp', 'reduction.cpp', 'schedule.cpp', kwargs: layer)
