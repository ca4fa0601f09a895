# Where the library uses another, OpenSSL's cipher is built here, to compare the two.
other_aead = aead_source.contains('openssl') ? [] : files('../../transport/auth/aead_openssl.cpp')

# The tests that need whole engines are in the simulator's binary.
test(
  'transport_parts',
  executable(
    'transport_parts_test',
    'auth/aead_test.cpp',
    'auth/group_key_test.cpp',
    'auth/shared_key_test.cpp',
    'datagram/ack_state_test.cpp',
    'datagram/admission_test.cpp',
    'datagram/congestion_test.cpp',
    'datagram/handshake_test.cpp',
    'datagram/liveness_test.cpp',
    'datagram/loss_recovery_test.cpp',
    'datagram/packet_protection_test.cpp',
    'datagram/reassembly_test.cpp',
    'datagram/padding_test.cpp',
    'peer_table_test.cpp',
    'peers_test.cpp',
    other_aead,
    dependencies: [layers_dep, gtest, gmock, dependency('libcrypto', version: '>=3')],
    override_options: ['optimization=0'],
  ),
  timeout: 60,
)
