# Every behaviour on every wire. The progress mode, faults, encryption and the sanitizer combine with the wire pairwise.

behaviour_wires = {
  'shm': sharing + {'ranks': 2, 'local': 'shm'},
  'memif': apart + {'ranks': 2},
  'af_xdp': apart + {'wire': 'af_xdp:wire0'},
  'af_packet': apart + {'wire': 'af_packet:wire0'},
  'udp': apart + {'wire': 'udp:wire0'},
}
progress_modes = ['caller', 'pinned', 'without_standby', 'dataplane']

# Any two values of two columns meet in some row. The other combinations are in the suite `full`.
pairwise = [
  ['shm',       'caller',          'clean',  'local',     'plain'],
  ['shm',       'caller',          'clean',  'local',     'sanitized'],
  ['shm',       'pinned',          'clean',  'local',     'plain'],
  ['shm',       'without_standby', 'clean',  'local',     'plain'],
  ['shm',       'dataplane',       'clean',  'local',     'plain'],
  ['memif',     'caller',          'clean',  'local',     'plain'],
  ['memif',     'pinned',          'faults', 'local',     'plain'],
  ['memif',     'without_standby', 'faults', 'local',     'sanitized'],
  ['memif',     'dataplane',       'clean',  'local',     'plain'],
  ['af_xdp',    'caller',          'faults', 'encrypted', 'plain'],
  ['af_xdp',    'pinned',          'clean',  'clear',     'plain'],
  ['af_xdp',    'without_standby', 'clean',  'encrypted', 'plain'],
  ['af_xdp',    'dataplane',       'clean',  'encrypted', 'sanitized'],
  ['af_packet', 'caller',          'clean',  'clear',     'plain'],
  ['af_packet', 'pinned',          'clean',  'encrypted', 'sanitized'],
  ['af_packet', 'without_standby', 'clean',  'encrypted', 'plain'],
  ['af_packet', 'dataplane',       'faults', 'clear',     'plain'],
  ['udp',       'caller',          'clean',  'encrypted', 'plain'],
  ['udp',       'pinned',          'faults', 'encrypted', 'plain'],
  ['udp',       'without_standby', 'clean',  'clear',     'sanitized'],
  ['udp',       'dataplane',       'clean',  'encrypted', 'plain'],
]

combinations = []
foreach wire : behaviour_wires.keys()
  foreach progress : progress_modes
    # Only a datagram wire takes faults.
    foreach faults : wire == 'shm' ? ['clean'] : ['clean', 'faults']
      # Only frames that can leave the host are encrypted, unless they are `clear`, with encrypt=off.
      foreach frames : 'wire' in behaviour_wires[wire] ? ['encrypted', 'clear'] : ['local']
        combinations += [[wire, progress, faults, frames, 'plain'], [wire, progress, faults, frames, 'sanitized']]
      endforeach
    endforeach
  endforeach
endforeach

foreach columns : [[0, 1], [0, 2], [0, 3], [0, 4], [1, 2], [1, 3], [1, 4], [2, 3], [2, 4], [3, 4]]
  covered = []
  foreach row : pairwise
    assert(row in combinations, ' '.join(row) + ' is no combination')
    covered += row[columns[0]] + ' with ' + row[columns[1]]
  endforeach
  foreach row : combinations
    pair = row[columns[0]] + ' with ' + row[columns[1]]
    assert(pair in covered, f'no row of the pairwise table has @pair@')
  endforeach
endforeach

# A job with faults mostly waits for retransmission timers, so it need not run alone.
mild_faults = 'drop=0.05,duplicate=0.05,reorder=0.05,corrupt=0.05'
harsh_faults = 'drop=0.1,duplicate=0.1,reorder=0.1,corrupt=0.1'
seed = 0
foreach row : combinations
  seed += 1
  if (row[4] == 'sanitized') != sanitized
    continue
  endif
  name = row[0] + '_' + (row[1] == 'caller' ? '2' : row[1])
  job = behaviour_wires[row[0]] + {'progress': row[1], 'suites': row in pairwise ? [] : ['full']}
  if row[3] == 'clear'
    name += '_clear'
    job += {'wire': job['wire'] + ',encrypt=off'}
  endif
  if row[2] == 'faults'
    rates = row[1] == 'caller' ? harsh_faults : mild_faults
    api_jobs += {name + '_faults': job + {'faults': f'@rates@,seed=@seed@', 'schedule': slow}}
  else
    api_jobs += {name: job + {'schedule': alone}}
  endif
endforeach

# Other sizes, mixed wires and options of a wire. These reach code of their own, so they run in both builds.
foreach name, job : {
  'alone': sharing + {'schedule': {}},
  'shm_without_cma': sharing + {'ranks': 2, 'local': 'shm,cma=off'},
  'shm_with_cma': sharing + {'ranks': 2, 'local': 'shm,cma=on'},
  'memif_small_pool': apart + {'ranks': 2, 'env': {'ORIEL_POOL_FRAMES': '256'}},
  'dataplanes_on_shm_and_af_packet': apart + {'ranks': 4, 'wire': 'shm+af_packet:wire0', 'progress': 'dataplane'},
}
  api_jobs += {name: {'schedule': alone} + job}
endforeach

# These combine code that the jobs above run under the sanitizer.
limits = {'program': api_behaviours, 'filter': 'Limits*', 'ranks': 2, 'timeout': 900}
foreach name, job : {
  'alone_on_memif': sharing + {'env': {'ORIEL_WIRE': 'memif'}, 'schedule': {}},
  'dataplane_alone': sharing + {'ranks': 1, 'progress': 'dataplane', 'schedule': {}},
  'shm_3': sharing + {'ranks': 3, 'local': 'auto'},
  'shm_and_af_xdp': apart + {'wire': 'shm+af_xdp:wire0'},
  'shm_and_af_packet': apart + {'ranks': 4, 'wire': 'shm+af_packet:wire0'},
  'memif_3': apart + {'ranks': 3},
  'memif_3_faults': apart + {'ranks': 3, 'faults': harsh_faults + ',seed=1', 'schedule': slow},
  'dataplane_3_faults': apart + {'ranks': 3, 'progress': 'dataplane', 'faults': mild_faults + ',seed=4', 'schedule': slow},
  'af_packet_unequal_mtus': apart + {'wire': 'af_packet:wire0', 'mtus': ['1500', '1000']},
  'two_dataplanes_on_af_xdp': apart + {'ranks': 4, 'wire': 'af_xdp:wire0', 'progress': 'dataplane'},
  'dataplane_and_linked_on_af_packet': apart + {'wire': 'af_packet:wire0', 'env': {'DATAPLANES': '0'}},
  'memif_limits': limits,
  'shm_limits': limits + {'local': 'shm'},
}
  api_jobs += {name: {'schedule': alone, 'suites': full_if_sanitized} + job}
endforeach

udp = {'wire': 'udp:wire0'}
udp_rails = {'wire': 'udp:wire0+udp:wire1', 'env': {'ROUTER_MTU': '1500', 'RAILS': '2'}}
api_jobs += {
  'udp_pairings': udp + {'filter': 'Pairing.*:EarlyData.*'},
  'udp_incast': {'filter': 'Incast.*', 'wire': 'udp:wire0,buffer=212992', 'ranks': 65, 'suites': full_if_sanitized},
  'udp_cost': udp + {'filter': 'Cost.TheWarmFastPath*:Cost.APut*'},
  'rails_udp': udp_rails + {'filter': 'Railed.WorkGoesOn*'},
  'dying_on_udp': udp + {'filter': 'Dying.*', 'env': patient},
  'fork_and_death_udp': udp + {'filter': 'ForkedChild.HidesNoRanks*'},
  'lost_host_on_udp': udp + {'filter': 'Silence.TheHost*'},
}
