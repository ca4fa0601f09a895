# The tests that need whole engines are in the simulator's binary.
test(
  'transport_parts',
  executable(
    'transport_parts_test',
    'auth/shared_key_test.cpp',
    'datagram/ack_state_test.cpp',
    'datagram/congestion_test.cpp',
    'datagram/handshake_test.cpp',
    'datagram/liveness_test.cpp',
    'datagram/loss_recovery_test.cpp',
    'datagram/packet_protection_test.cpp',
    'peer_table_test.cpp',
    'peers_test.cpp',
    dependencies: [layers_dep, gtest, gmock],
    override_options: ['optimization=0'],
  ),
  timeout: 60,
)
