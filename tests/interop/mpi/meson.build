# Each host MPI runs the same tests, with its layer linked first.
launch = find_program('launch')
lossy = 'drop=0.05,duplicate=0.05,reorder=0.05,corrupt=0.05,seed=8'
mpi_jobs = {
  'shm': {'ranks': 3, 'env': {'ORIEL_WIRE': 'shm'}},
  'memif': {'ranks': 2, 'env': {'ORIEL_WIRE': 'memif'}},
  'memif_faults': {'ranks': 2, 'env': {'ORIEL_WIRE': 'memif', 'ORIEL_FAULTS': lossy}},
  'without_standby': {'ranks': 2, 'env': {'ORIEL_PROGRESS': 'caller,standby=off'}},
  'without_standby_faults': {
    'ranks': 2,
    'env': {'ORIEL_PROGRESS': 'caller,standby=off', 'ORIEL_WIRE': 'memif', 'ORIEL_FAULTS': lossy},
  },
}

gfortran = find_program('gfortran', required: false)
build_fortran = find_program('build_fortran')
sanitize = sanitized ? ['-fsanitize=' + sanitizer] : []
if sanitizer.startswith('address') and compiler.get_id() == 'clang'
  # gfortran would link GCC's runtime, and a process can have only one.
  runtimes = run_command(compiler.cmd_array(), '-print-runtime-dir', check: true).stdout().strip()
  sanitize = ['-Wl,--no-as-needed,-rpath,' + runtimes, runtimes / 'libclang_rt.asan-@0@.so'.format(host_machine.cpu_family())]
endif

test(
  'poll_schedule',
  executable('poll_schedule_test', 'poll_schedule_test.cpp', include_directories: private_headers, dependencies: gtest),
  suite: 'mpi',
)

foreach host, its : mpi_hosts
  behaviours = executable(
    host + '_behaviours',
    'atomic_test.cpp',
    'count_nodes.c',
    'datatype_test.cpp',
    'epoch_test.cpp',
    'error_test.cpp',
    'harness.cpp',
    'host_test.cpp',
    'memory_test.cpp',
    'node_test.cpp',
    'progress_test.cpp',
    'request_test.cpp',
    'window_test.cpp',
    link_with: its['layer'],
    dependencies: [its['mpi'], gtest_without_main, threads, dependency('dl')],
    override_options: ['optimization=0'],
  )
  foreach name, job : mpi_jobs
    test(
      f'@host@_@name@',
      launch,
      args: [host, job['ranks'].to_string(), behaviours, '--gtest_filter=-Nodes.*'],
      env: job['env'],
      suite: 'mpi',
      timeout: 120,
    )
  endforeach
  test(
    host + '_pinned',
    with_progress,
    args: ['pinned', launch.full_path(), host, '2', behaviours, '--gtest_filter=Progress.*:Requests.*/0'],
    suite: 'mpi',
    timeout: 120,
  )

  # Each launcher is kept from saying who has the layer in a way of its own.
  # Open MPI 4.1's `pmix_base_async_modex` would do too, but its own `MPI_Init` then often fails.
  hide_ranks = host == 'mpich' ? ['-u', 'MPI_LOCALNRANKS'] : ['OMPI_MCA_pmix_base_collect_data=0']
  on_demand = hide_ranks + ['NODES_ON_DEMAND=1']
  sharing = 'Nodes.AreShared*:Windows.WorkOnAny*/0'
  node_jobs = {
    'one_node': {'env': [], 'filter': sharing},
    'nodes_on_demand': {'env': on_demand, 'filter': sharing},
    'nodes_at_once': {'env': on_demand, 'filter': 'Nodes.MadeAtOnce*'},
  }
  foreach name, job : node_jobs
    test(
      f'@host@_@name@',
      launch,
      args: [host, '3', 'env', job['env'], behaviours, '--gtest_filter=' + job['filter']],
      suite: 'mpi',
      timeout: 120,
    )
  endforeach

  wrapper = find_program('mpif90.' + host, required: false)
  if wrapper.found() and gfortran.found()
    partner = shared_library(host + '_partner', 'count_nodes.c', 'fortran_partner.c', dependencies: its['mpi'])
    foreach binding, wire : {'MPIF_H': 'shm', 'USE_MPI': 'memif', 'USE_MPI_F08': 'shm'}
      name = host + '_fortran_' + binding.to_lower()
      program = custom_target(
        name,
        input: 'fortran_program.F90',
        output: name,
        command: [build_fortran, wrapper, '@OUTPUT@', its['layer'], partner, '@INPUT@', '-D' + binding, sanitize],
      )
      test(
        name,
        launch,
        args: [host, '2', program],
        env: {'ORIEL_WIRE': wire},
        suite: 'mpi',
        timeout: 120,
      )
    endforeach
  endif

  # A sanitized library cannot be loaded by a program that is built the ordinary way.
  if not sanitized
    layers_in_turn = [its['layer']]
    foreach other, theirs : mpi_hosts
      layers_in_turn += other == host ? [] : [theirs['layer']]
    endforeach
    plain_program = executable(host + '_program', 'plain_program.c', dependencies: its['mpi'])
    mixed_program = executable(host + '_mixed', 'count_nodes.c', 'mixed_program.c', dependencies: its['mpi'])
    test(
      host + '_preloaded',
      find_program('check_preload'),
      args: [host, plain_program, mixed_program, layers_in_turn],
      suite: 'mpi',
      timeout: 150,
    )
    # MPICH's own messages go through shared memory. Over UCX's TCP, its MPI_Finalize often hangs,
    # with or without the layer.
    preloaded = ['sh', '-c', 'LD_PRELOAD=$0 exec $1', its['layer'], plain_program]
    test(
      host + '_two_hosts',
      in_namespaces,
      args: [oriel_command, '2', 'auto', '1500', '1500', preloaded],
      env: {'LAUNCHER': host == 'mpich' ? 'mpiexec' : 'mpirun', 'UCX_TLS': 'self,sysv'},
      suite: 'mpi',
      timeout: 120,
      kwargs: alone,
    )
  endif
endforeach
