layer += {'dependencies': layer['dependencies'] + [dependency('libsodium')]}

# These need no DPDK, and 'oriel doctor' has them too.
survey_sources = files('survey/machine.cpp', 'survey/nic.cpp')

layers += static_library(
  'drivers',
  'inet/arp_table.cpp',
  'dpdk/capture.cpp',
  'dpdk/dma_map.cpp',
  'dpdk/ethdev_driver.cpp',
  'inet/arp_icmp.cpp',
  'inet/interface.cpp',
  'dpdk/interface_wire.cpp',
  'dpdk/memif_wire.cpp',
  'dpdk/pci_options.cpp',
  'dpdk/pci_wire.cpp',
  'dpdk/port.cpp',
  'dpdk/port_dma.cpp',
  'dpdk/port_nic.cpp',
  'dpdk/switch.cpp',
  'dpdk/port_mux.cpp',
  'inet/udp_address.cpp',
  'dpdk/udp_wire.cpp',
  'fault_injector.cpp',
  'fork.cpp',
  'local_socket.cpp',
  'public_socket.cpp',
  'settings.cpp',
  'shm/service_driver.cpp',
  'shm/mesh.cpp',
  'shm/peer_memory.cpp',
  'shm/shm_bootstrap.cpp',
  'wire.cpp',
  'wires.cpp',
  survey_sources,
  kwargs: layer,
)

subdir('rdma')
subdir('verbs')
subdir('xdp')
