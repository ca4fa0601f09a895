# The choice of `Aead`, in auth/aead.hpp.
if host_machine.cpu_family() == 'x86_64'
  aead_source = 'auth/aead_ipsec_mb.cpp'
  aead_library = compiler.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h')
else
  aead_source = 'auth/aead_openssl.cpp'
  aead_library = dependency('libcrypto', version: '>=3')
endif
layer += {'dependencies': layer['dependencies'] + [dependency('libisal'), aead_library]}

layers += static_library(
  'transport',
  'connection.cpp',
  'outbox.cpp',
  'peers.cpp',
  'telemetry_rows.cpp',
  'transport.cpp',
  aead_source,
  'auth/group_key.cpp',
  'auth/identity.cpp',
  'auth/secret.cpp',
  'auth/shared_key.cpp',
  'datagram/receive_path.cpp',
  'datagram/retransmit.cpp',
  'datagram/send_path.cpp',
  'datagram/datagram_connection.cpp',
  'datagram/datagram_poller.cpp',
  'datagram/liveness.cpp',
  'datagram/loss_recovery.cpp',
  'datagram/packet_protection.cpp',
  'datagram/path/congestion.cpp',
  'datagram/path/path_mtu.cpp',
  'datagram/scoreboard.cpp',
  'datagram/server/admission.cpp',
  'datagram/server/retry_cookies.cpp',
  'rdma/rdma_poller.cpp',
  'rdma/rdma_receive.cpp',
  'rdma/rdma_send.cpp',
  'rdma/remote_buffers.cpp',
  'relay/relay.cpp',
  'relay/relay_connection.cpp',
  'relay/relay_poller.cpp',
  'shm/shm_connection.cpp',
  'shm/shm_poller.cpp',
  'shm/shm_zero_copy.cpp',
  kwargs: layer,
)
