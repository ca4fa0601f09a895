layer += {'dependencies': layer['dependencies'] + [dependency('libsodium'), dependency('libisal')]}

layers += static_library(
  'transport',
  'connection_life.cpp',
  'connection_receive.cpp',
  'connection_send.cpp',
  'identity.cpp',
  'outbox.cpp',
  'peers.cpp',
  'transport.cpp',
  kwargs: layer,
)
