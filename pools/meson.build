dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')
boost = dependency('boost', version: '>=1.81', include_type: 'system')

# What every internal layer is built with.
layer = {
  'include_directories': private_headers,
  'dependencies': [dpdk, boost, fmt, threads],
  'gnu_symbol_visibility': 'inlineshidden',
}

layers = [static_library('pools', 'eal.cpp', 'error.cpp', 'mapping.cpp', 'mbuf_stack.cpp', kwargs: layer)]
