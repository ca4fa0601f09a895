# One source, built against each host MPI that is installed.
mpi_hosts = {}
mpi_layers = []
# GCC would copy a call's structs with wide loads, which stall on the narrow stores that filled them.
word_by_word = compiler.get_supported_arguments(
  '-fno-tree-slp-vectorize',
  '-mtune-ctrl=^sse_unaligned_load_optimal,^sse_unaligned_store_optimal',
)
foreach host, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  found = dependency(package, required: get_option('mpi'), include_type: 'system')
  if not found.found()
    continue
  endif
  mpi = declare_dependency(dependencies: found, compile_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'])
  mpi_layer = shared_library(
    'oriel-' + host,
    'collective_waits.cpp',
    'datatype.cpp',
    'decoder.cpp',
    'elements.cpp',
    'epochs.cpp',
    'errors.cpp',
    'fabric.cpp',
    'hints.cpp',
    'making.cpp',
    'meeting.cpp',
    'memory.cpp',
    'operations.cpp',
    'queries.cpp',
    'requests.cpp',
    'shape.cpp',
    'start.cpp',
    'transfer.cpp',
    'waits.cpp',
    cpp_args: ['-fno-plt', '-fno-semantic-interposition'] + word_by_word,
    dependencies: [oriel_dep, mpi, threads],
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
