layers += static_library('pmi', 'client.cpp', 'connection.cpp', 'sockets.cpp', kwargs: layer)
