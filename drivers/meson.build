layer += {'dependencies': layer['dependencies'] + [dependency('libxdp'), dependency('libbpf')]}

layers += static_library(
  'drivers',
  'dpdk/ethdev_driver.cpp',
  'dpdk/host_protocols.cpp',
  'dpdk/interface.cpp',
  'dpdk/interface_wire.cpp',
  'dpdk/local_socket.cpp',
  'dpdk/memif_wire.cpp',
  'dpdk/port.cpp',
  'fault_injector.cpp',
  'settings.cpp',
  'wire.cpp',
  kwargs: layer,
)
