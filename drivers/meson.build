layer += {
  'dependencies': layer['dependencies'] + [
    dependency('libbpf'),
    dependency('libsodium'),
    dependency('libxdp'),
  ],
}

layers += static_library(
  'drivers',
  'dpdk/ethdev_driver.cpp',
  'dpdk/host_protocols.cpp',
  'dpdk/interface.cpp',
  'dpdk/interface_wire.cpp',
  'dpdk/memif_wire.cpp',
  'dpdk/port.cpp',
  'fault_injector.cpp',
  'local_socket.cpp',
  'settings.cpp',
  'shm/mesh.cpp',
  'shm/peer_memory.cpp',
  'shm/reception.cpp',
  'wire.cpp',
  'wires.cpp',
  kwargs: layer,
)

subdir('rdma')
subdir('verbs')
