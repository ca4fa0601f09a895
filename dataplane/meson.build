subdir('bootstrap/pmi')
subdir('bootstrap/pmix')

layers += static_library(
  'dataplane',
  'progress/biased_lock.cpp',
  'progress/caller_executor.cpp',
  'progress/standby_thread.cpp',
  'bootstrap/config.cpp',
  'bootstrap/control_socket.cpp',
  'bootstrap/cores.cpp',
  'engine/daemon_link.cpp',
  'engine/endpoint.cpp',
  'engine/engine.cpp',
  'bootstrap/file_access.cpp',
  'bootstrap/key_file.cpp',
  'progress/command_slots.cpp',
  'bootstrap/launched_job.cpp',
  'bootstrap/launchers.cpp',
  'engine/runtime.cpp',
  'bootstrap/membership.cpp',
  'engine/local_network.cpp',
  'progress/backoff.cpp',
  'progress/pinned_loop.cpp',
  'progress/pinned_executor.cpp',
  'bootstrap/exit_record.cpp',
  'bootstrap/address_exchange.cpp',
  kwargs: layer,
)

subdir('daemon')

# For the tests and benchmarks of the layers themselves.
layers_dep = declare_dependency(
  include_directories: private_headers,
  link_with: layers,
  link_args: whole_program,
  dependencies: layer['dependencies'],
)
