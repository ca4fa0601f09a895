# Jobs in which a peer dies, is stopped or is cut off.

liveness_scenarios = executable(
  'liveness_scenarios',
  'cut_off_test.cpp',
  'fork_test.cpp',
  link_whole: api_harness,
  dependencies: api_dependencies,
  override_options: ['optimization=0'],
)

liveness = {'program': liveness_scenarios}
api_jobs += {
  'cut_off_by_default': liveness + {
    'filter': 'ByDefault.*',
    'wire': 'af_packet:wire0',
    'env': {'ROUTER_MTU': '1500', 'RAILS': '2', 'DATAPLANES': '0'},
    'suite': ['api', 'long'],
  },
  'fork_of_client': liveness + {'filter': 'ForkedChild.HidesNoClients*', 'ranks': 1},
  'fork_of_server': liveness + {'filter': 'ForkedChild.HidesNoServers*', 'ranks': 1},
}
foreach name, job : {
  'shm': {'ranks': 2, 'local': 'shm'},
  'memif': {'ranks': 2},
  'pinned': {'ranks': 2, 'seat': 'pinned'},
  'dataplane': {'ranks': 2, 'dataplane': true},
  'af_packet': {'wire': 'af_packet:wire0'},
  'af_xdp': {'wire': 'af_xdp:wire0'},
}
  api_jobs += {'fork_and_death_' + name: liveness + job + {'filter': 'ForkedChild.HidesNoRanks*'}}
  api_jobs += {'fork_and_exit_' + name: liveness + job + {'filter': 'ForkedChild.ThatExits*'}}
endforeach

# A sanitizer makes the emulation too slow for every run.
if ibverbs.found() and get_option('b_sanitize') == 'none'
  test(
    'fork_and_death_verbs',
    find_program('../../../scripts/lab'),
    args: [
      ['--rdma', '--timeout', '200', '--', oriel_command, 'run', '-n', '2', '--wire', 'verbs', '--'],
      [liveness_scenarios, '--gtest_filter=ForkedChild.HidesNoRanks*'],
    ],
    suite: 'lab',
    is_parallel: false,
    timeout: 220,
  )
endif
