layer += {'dependencies': layer['dependencies'] + [dependency('libsodium')]}

# These need no DPDK, and 'oriel doctor' has them too.
survey_sources = files(
  'inet/host_addresses.cpp',
  'inet/socket_address.cpp',
  'settings.cpp',
  'survey/machine.cpp',
  'survey/nic.cpp',
)

layers += static_library(
  'drivers',
  'auto_wire.cpp',
  'capture_file.cpp',
  'dpdk/capture.cpp',
  'dpdk/dma_map.cpp',
  'dpdk/ethdev_driver.cpp',
  'dpdk/interface_wire.cpp',
  'dpdk/memif_wire.cpp',
  'dpdk/pci_options.cpp',
  'dpdk/pci_wire.cpp',
  'dpdk/port.cpp',
  'dpdk/port_dma.cpp',
  'dpdk/port_mux.cpp',
  'dpdk/queue_wakeup.cpp',
  'dpdk/switch.cpp',
  'dpdk/udp_wire.cpp',
  'fault_injector.cpp',
  'fork.cpp',
  'inet/arp_icmp.cpp',
  'inet/arp_table.cpp',
  'inet/interface.cpp',
  'inet/resolver.cpp',
  'inet/udp_address.cpp',
  'local_socket.cpp',
  'public_socket.cpp',
  'rdma/frame_queue.cpp',
  'rdma/link.cpp',
  'rdma/memory_queue.cpp',
  'shm/mesh.cpp',
  'shm/peer_memory.cpp',
  'shm/service_driver.cpp',
  'shm/shm_bootstrap.cpp',
  'udp/batch_receiver.cpp',
  'udp/batch_sender.cpp',
  'udp/connectivity_check.cpp',
  'udp/host_prober.cpp',
  'udp/receive_slot.cpp',
  'udp/socket.cpp',
  'udp/socket_driver.cpp',
  'udp/socket_wire.cpp',
  'wires.cpp',
  survey_sources,
  kwargs: layer,
)

subdir('verbs')
subdir('xdp')
