layers += static_library('datatype', 'reduction.cpp', 'typemap.cpp', 'typemap_copy.cpp', kwargs: layer)
