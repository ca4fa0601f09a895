foreach name : ['bulk_flow', 'delay_line', 'footprint', 'growth', 'instructions', 'logging', 'waking']
  executable(
    name,
    name + '.cpp',
    include_directories: private_headers,
    dependencies: [oriel_dep, fmt, threads],
    build_by_default: get_option('b_sanitize') == 'none',  # Instrumented, they measure nothing.
  )
endforeach

# scripts/compare builds this with the user's MPI. Here the compiler and the lint see it.
if 'mpich' in mpi_hosts
  executable(
    'mpi_peer',
    'mpi_peer.cpp',
    include_directories: private_headers,
    dependencies: mpi_hosts['mpich']['mpi'],
    override_options: ['optimization=0'],
  )
endif
