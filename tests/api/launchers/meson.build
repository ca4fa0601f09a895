# Jobs that other launchers start, and the key files that they are given.

api_jobs += {
  'key_files': {'filter': 'KeyFile.*'},
  'hosted_auto': {'filter': 'Hosted.AWaitCallsBack:Hosted.AReason*', 'ranks': 3, 'wire': 'auto'},
}

# Each runs its `program` with its `filter`, after the words in `by`, where there is only loopback.
any_launcher = 'Launched.*:Joining.OneNodeCanFollowAnother'
launches = {
  'unjoinable': {'filter': 'Unjoinable.*:PmiLeftovers.*'},
  'strict_pmi': {'by': [files('strict_launcher'), '3'], 'filter': any_launcher},
}

open_mpi = find_program('mpirun.openmpi', required: pmix.found() and get_option('tests').enabled())
if pmix.found() and open_mpi.found()
  by = [open_mpi.full_path(), '--allow-run-as-root', '--oversubscribe', '--mca', 'oob_tcp_if_include', 'lo', '-n']
  launches += {
    'mpirun_shm': {'by': [by, '3'], 'filter': any_launcher},
    'mpirun_memif': {'by': [by, '3'], 'filter': any_launcher, 'env': {'ORIEL_WIRE': 'memif'}},
    'mpirun_alone': {'by': [by, '1'], 'filter': 'Launched.TheRank*'},
    'mpirun_late_rank': {'by': [by, '2'], 'filter': 'LaunchedAlone.*'},
    'mpirun_gone': {'filter': 'NotLaunched.*', 'env': {'PMIX_NAMESPACE': 'gone', 'PMIX_RANK': '0'}},
  }
  # They would share Open MPI's session directories.
  on_two_hosts = {'ranks': 4, 'env': {'LAUNCHER': 'mpirun'}, 'schedule': alone}
  api_jobs += {
    'mpirun_two_hosts': on_two_hosts + {'filter': any_launcher, 'wire': 'shm+af_packet:wire0'},
    'mpirun_auto': on_two_hosts + {'filter': any_launcher, 'wire': 'auto'},
    'mpirun_af_xdp': across + on_two_hosts + {'ranks': 2, 'wire': 'af_xdp:wire0'},
  }
endif

hydra = find_program('mpiexec.mpich', required: get_option('mpi').enabled() and get_option('tests').enabled())
mpich = dependency('mpich', required: false, include_type: 'system')
if hydra.found()
  by = [hydra.full_path(), '-launcher', 'fork', '-iface', 'lo']
  # What an outer `srun --mpi=pmix` of Hydra's own would leave to the ranks.
  in_allocation = {'PMIX_NAMESPACE': 'outer', 'SLURM_STEP_NUM_TASKS': '2', 'SLURM_PROCID': '1'}
  launches += {
    'mpiexec_memif': {'by': [by, '-n', '3'], 'filter': any_launcher, 'env': {'ORIEL_WIRE': 'memif'}},
    'mpiexec_alone': {'by': [by, '-n', '1'], 'filter': 'Launched.TheRank*', 'env': in_allocation},
    'mpiexec_nested': {'by': [by, '-n', '2'], 'filter': 'Launched.TheRank*', 'env': in_allocation},
    'mpiexec_failure': {
      'by': ['sh', '-c', '! output=$("$@" 2>&1) && echo "$output" | grep "unknown progress"', 'sh', by, '-n', '3'],
      'filter': 'PmiFailure.*',
    },
  }
  api_jobs += {
    'mpiexec_auto': {'filter': any_launcher, 'ranks': 4, 'wire': 'auto', 'env': {'LAUNCHER': 'mpiexec'}},
    'mpiexec_two_hosts': {
      'filter': any_launcher,
      'ranks': 4,
      'wire': 'shm+af_packet:wire0',
      'env': {'LAUNCHER': 'mpiexec'},
    },
  }

  # MPICH does not free all that it allocates, and UCX's hooks would displace a sanitizer's.
  for_mpich = {'ASAN_OPTIONS': 'detect_leaks=0', 'UCX_MEM_EVENTS': 'no', 'UCX_TLS': 'self,sm'}
  mpich_orders = {}
  if mpich.found()
    beside_mpich = executable(
      'beside_mpich',
      'beside_mpich_test.cpp',
      cpp_args: '-DMPICH_SKIP_MPICXX',
      link_whole: api_harness,
      dependencies: api_dependencies + [mpich],
      override_options: ['optimization=0'],
    )
    mpich_orders = {'mpi_first': 'NodesMayFollow*', 'node_first': 'NodesMayCome*', 'fallback': 'MpiStarts*'}
    launches += {
      'mpiexec_as_slurm': {
        'by': [by, '-n', '2'],
        'program': beside_mpich,
        'filter': 'BesideMpich.ASession*',
        'env': for_mpich,
      },
    }
  endif

  foreach name, way : {'mpiexec': by, 'mpiexec_port': by + ['-pmi-port']}
    launches += {
      name + '_shm': {'by': [way, '-n', '3'], 'filter': any_launcher},
      name + '_late_rank': {'by': [way, '-n', '2'], 'filter': 'LaunchedAlone.*'},
      name + '_children': {'by': [way, '-n', '2'], 'filter': 'Pmi.*'},
    }
    foreach order, filter : mpich_orders
      launches += {
        f'@name@_@order@': {
          'by': [way, '-n', '2'],
          'program': beside_mpich,
          'filter': 'BesideMpich.' + filter,
          'env': for_mpich,
        },
      }
    endforeach
  endforeach
endif

foreach name, job : launches
  test(
    name,
    in_own_network,
    args: [job.get('by', []), job.get('program', api_scenarios), '--gtest_filter=' + job['filter']],
    env: job.get('env', {}),
    suite: 'api',
    timeout: 120,
  )
endforeach
