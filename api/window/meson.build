window_sources = files('epochs.cpp', 'operations.cpp', 'windows.cpp')
