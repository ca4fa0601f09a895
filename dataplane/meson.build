subdir('pmi')
subdir('pmix')

layers += static_library(
  'dataplane',
  'biased_lock.cpp',
  'caller_seat.cpp',
  'caller_seat_standby.cpp',
  'config.cpp',
  'conversation.cpp',
  'cores.cpp',
  'daemon_link.cpp',
  'endpoint.cpp',
  'engine.cpp',
  'file_access.cpp',
  'key_file.cpp',
  'lanes.cpp',
  'launched_job.cpp',
  'launchers.cpp',
  'member.cpp',
  'membership.cpp',
  'own_wire.cpp',
  'pacing.cpp',
  'pinned_loop.cpp',
  'pinned_seat.cpp',
  'rank_fate.cpp',
  'roster.cpp',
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
