layers += static_library('rdma', 'frame_queue.cpp', 'link.cpp', 'memory_queue.cpp', kwargs: layer)
