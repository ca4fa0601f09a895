# One source, built against each host MPI that is installed.
mpi_hosts = {}
mpi_layers = []
foreach host, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  found = dependency(package, required: get_option('mpi'), include_type: 'system')
  if not found.found()
    continue
  endif
  mpi = declare_dependency(dependencies: found, compile_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'])
  host_arguments = []
  if compiler.has_function('PMPIX_Async_start', dependencies: mpi)
    host_arguments += '-DORIEL_HAS_MPIX_ASYNC'
  endif
  if host == 'mpich'
    launcher = declare_dependency(sources: 'host/launcher_hydra.cpp')
  elif pmix.found()
    launcher = declare_dependency(sources: 'host/launcher_pmix.cpp', dependencies: pmix)
  else
    launcher = declare_dependency(sources: 'host/launcher_absent.cpp')
  endif
  mpi_layer = shared_library(
    'oriel-' + host,
    'datatype/datatype.cpp',
    'datatype/decoder.cpp',
    'datatype/elements.cpp',
    'datatype/typemap.cpp',
    'host/errors.cpp',
    'host/fortran_link.cpp',
    'host/host.cpp',
    'node/init.cpp',
    'node/node.cpp',
    'node/progress.cpp',
    'node/request_errors.cpp',
    'node/requests.cpp',
    'window/alloc_mem.cpp',
    'window/attributes.cpp',
    'window/creation.cpp',
    'window/epochs.cpp',
    'window/hints.cpp',
    'window/operations.cpp',
    'window/placement.cpp',
    'window/queries.cpp',
    'window/transfer.cpp',
    include_directories: private_headers,
    cpp_args: ['-fno-plt', '-fno-semantic-interposition'] + host_arguments,
    dependencies: [oriel_dep, mpi, launcher, boost, threads, dependency('dl')],
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    link_depends: 'exports.map',
    soversion: soversion,
    override_options: layer['override_options'],
    install: true,
    install_rpath: '$ORIGIN',
  )
  mpi_layers += mpi_layer
  mpi_hosts += {host: {'mpi': mpi, 'layer': mpi_layer}}
endforeach

# Nothing links it, but the compiler and the lint see it.
if pmix.found() and mpi_hosts.has_key('openmpi')
  static_library('launcher_absent', 'host/launcher_absent.cpp', include_directories: private_headers)
endif
