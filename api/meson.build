layer += {'cpp_args': layer['cpp_args'] + ['-DORIEL_VERSION="@0@"'.format(meson.project_version())]}

subdir('c')
subdir('window')

liboriel = shared_library(
  'oriel',
  'collectives.cpp',
  'completion_queue.cpp',
  'failures.cpp',
  'groups.cpp',
  'layout.cpp',
  'leaving.cpp',
  'memory.cpp',
  'messages.cpp',
  'node.cpp',
  'requests.cpp',
  'services.cpp',
  c_sources,
  heap_hook_sources,
  window_sources,
  link_with: layers,
  link_args: whole_program + heap_hook_args + [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,-z,nodelete',  # Its handlers for SIGBUS and for exit must outlast a dlclose.
  ],
  link_depends: 'exports.map',
  version: meson.project_version(),
  soversion: soversion,
  install: true,
  kwargs: layer,
)

oriel_dep = declare_dependency(include_directories: public_headers, link_with: liboriel)
meson.override_dependency('oriel', oriel_dep)

install_subdir('../include/oriel', install_dir: get_option('includedir'))
