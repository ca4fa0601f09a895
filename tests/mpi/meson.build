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

foreach host, its : mpi_hosts
  behaviours = executable(
    host + '_behaviours',
    'atomic_test.cpp',
    'datatype_test.cpp',
    'epoch_test.cpp',
    'error_test.cpp',
    'harness.cpp',
    'host_test.cpp',
    'progress_test.cpp',
    'request_test.cpp',
    'window_test.cpp',
    link_with: its['layer'],
    dependencies: [its['mpi'], gtest_without_main, threads],
    override_options: ['optimization=0'],
  )
  foreach name, job : mpi_jobs
    test(
      f'@host@_@name@',
      launch,
      args: [host, job['ranks'].to_string(), behaviours],
      env: job['env'],
      suite: 'mpi',
      is_parallel: false,
      timeout: 120,
    )
  endforeach
  test(
    host + '_pinned',
    find_program('../threads/in_seat'),
    args: ['pinned', launch.full_path(), host, '2', behaviours, '--gtest_filter=Progress.*:Requests.*/0'],
    suite: 'mpi',
    is_parallel: false,
    timeout: 120,
  )

  # A sanitized library cannot be loaded by a program that is built the ordinary way.
  if get_option('b_sanitize') == 'none'
    layers_in_turn = [its['layer']]
    foreach other, theirs : mpi_hosts
      layers_in_turn += other == host ? [] : [theirs['layer']]
    endforeach
    plain_program = executable(host + '_program', 'plain_program.c', dependencies: its['mpi'])
    test(
      host + '_preloaded',
      find_program('check_preload'),
      args: [host, plain_program, layers_in_turn],
      suite: 'mpi',
      is_parallel: false,
      timeout: 150,
    )
  endif
endforeach
