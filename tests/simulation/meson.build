network = static_library('simulated_network', 'fabric.cpp', 'network.cpp', dependencies: layers_dep)

simulation_test = executable(
  'simulation_test',
  'congestion_test.cpp',
  'death_test.cpp',
  'giving_up_test.cpp',
  'host_timeout_test.cpp',
  'leaving_test.cpp',
  'long_path_test.cpp',
  'mismatch_test.cpp',
  'path_mtu_test.cpp',
  'rails_test.cpp',
  'scale_test.cpp',
  '../fuzz/smoke_test.cpp',
  fuzz_targets,
  '../match/matching_test.cpp',
  '../rma/ordering_test.cpp',
  '../transport/datagram/connection_test.cpp',
  '../transport/datagram/retransmission_test.cpp',
  '../transport/datagram/security_test.cpp',
  '../transport/relay/relay_test.cpp',
  '../transport/datagram/version_test.cpp',
  link_with: network,
  dependencies: [layers_dep, gtest, gmock],
  override_options: ['optimization=0'],  # The clock is virtual, so only the build's time matters.
)
test('simulation', simulation_test, timeout: 180)

chaos_test = executable(
  'chaos_test',
  'chaos.cpp',
  'chaos_test.cpp',
  link_with: network,
  dependencies: [layers_dep, gtest],
)
test('chaos', chaos_test, timeout: 180)
