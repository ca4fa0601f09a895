# Jobs in which a peer dies, is stopped or is cut off.

api_jobs += {
  'cut_off_by_default': {
    'filter': 'ByDefault.*',
    'wire': 'af_packet:wire0',
    'env': {'ROUTER_MTU': '1500', 'RAILS': '2', 'DATAPLANES': '0'},
    'suites': full_if_sanitized,
    'schedule': slow,
  },
  'fork_of_client': {'filter': 'ForkedChild.HidesNoClients*', 'ranks': 1},
  'fork_of_server': {'filter': 'ForkedChild.HidesNoServers*', 'ranks': 1},
}
foreach name, job : {
  'shm': {'ranks': 2, 'local': 'shm'},
  'memif': {'ranks': 2},
  'pinned': {'ranks': 2, 'progress': 'pinned'},
  'dataplane': {'ranks': 2, 'progress': 'dataplane'},
  'af_packet': {'wire': 'af_packet:wire0'},
  'af_xdp': {'wire': 'af_xdp:wire0'},
}
  api_jobs += {'fork_and_death_' + name: job + {'filter': 'ForkedChild.HidesNoRanks*'}}
  api_jobs += {'fork_and_exit_' + name: job + {'filter': 'ForkedChild.ThatExits*'}}
endforeach
