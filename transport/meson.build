layer += {'dependencies': layer['dependencies'] + [dependency('libisal')]}

layers += static_library(
  'transport',
  'connection.cpp',
  'datagram_life.cpp',
  'datagram_receive.cpp',
  'datagram_send.cpp',
  'identity.cpp',
  'link_watch.cpp',
  'outbox.cpp',
  'peers.cpp',
  'rdma_loans.cpp',
  'rdma_receive.cpp',
  'rdma_send.cpp',
  'ring_connection.cpp',
  'ring_loans.cpp',
  'ring_watch.cpp',
  'transport.cpp',
  kwargs: layer,
)
