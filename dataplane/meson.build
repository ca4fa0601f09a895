layers += static_library(
  'dataplane',
  'biased_lock.cpp',
  'caller_seat.cpp',
  'config.cpp',
  'cores.cpp',
  'endpoint.cpp',
  'member.cpp',
  'roster.cpp',
  kwargs: layer,
)

# For the tests and benchmarks of the layers themselves.
layers_dep = declare_dependency(
  include_directories: private_headers,
  link_with: layers,
  link_args: whole_program,
  dependencies: layer['dependencies'],
)
