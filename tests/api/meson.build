# Tests of the public API alone. Every rank of a job runs the same executable.

api_dependencies = [oriel_dep, gtest_without_main, threads]
api_harness = static_library('api_harness', 'harness.cpp', dependencies: api_dependencies)
in_namespaces = find_program('../support/in_namespaces')
with_dataplane = find_program('../support/with_dataplane')

# Optimised, the assertions take minutes to instrument. The release build tests the inlined calls.
unoptimised_if_sanitized = get_option('b_sanitize') == 'none' ? [] : ['optimization=0']

# Behaviours hold on every wire, and share one node.
api_behaviours = executable(
  'api_behaviours',
  'window/active_target_test.cpp',
  'window/atomic_test.cpp',
  'groups/collective_test.cpp',
  'messages/completion_test.cpp',
  'window/flavour_test.cpp',
  'groups/group_test.cpp',
  'messages/layout_test.cpp',
  'limits/size_test.cpp',
  'window/lock_test.cpp',
  'window/lock_timeout_test.cpp',
  'messages/matching_model_test.cpp',
  'messages/message_layout_test.cpp',
  'messages/message_test.cpp',
  'groups/mismatch_test.cpp',
  'messages/request_test.cpp',
  'window/window_layout_test.cpp',
  'window/window_model_test.cpp',
  'window/window_option_test.cpp',
  'window/window_request_test.cpp',
  'window/window_test.cpp',
  link_whole: api_harness,
  dependencies: api_dependencies,
  override_options: unoptimised_if_sanitized,
)

# Scenarios each need a job of their own, and are chosen by a filter.
api_scenarios = executable(
  'api_scenarios',
  'liveness/death_test.cpp',
  'groups/deadlock_test.cpp',
  'groups/departure_test.cpp',
  'node/side_effect_test.cpp',
  'node/gather_bootstrap_test.cpp',
  'node/joining_test.cpp',
  'node/leaving_test.cpp',
  'node/library_test.cpp',
  'groups/missed_collective_test.cpp',
  'liveness/outage_test.cpp',
  'launchers/pmix_test.cpp',
  'wires/rails_test.cpp',
  'node/resource_test.cpp',
  'node/service_test.cpp',
  'node/without_standby_test.cpp',
  'wires/xdp_filter_test.cpp',
  cpp_args: '-DORIEL_TEST_VERSION="@0@"'.format(meson.project_version()),
  link_whole: api_harness,
  dependencies: api_dependencies,
  override_options: unoptimised_if_sanitized,
)

# A job has a `filter`, and is one of: alone; `ranks` on one host, joined by `local` (memif unless
# given); or two hosts made of network namespaces and joined by `wire`, with optional `mtus` and
# `ranks`. Any may have an `env`, and one on one host `faults`, and a `seat` or a `dataplane`
# on the `local` wire.
sharing = {'program': api_behaviours, 'filter': '-Limits*'}
apart = {'program': api_behaviours, 'filter': '-Limits*:*/shared'}
limits = {'program': api_behaviours, 'filter': 'Limits*', 'ranks': 2, 'timeout': 900, 'suite': ['api', 'long']}
api_jobs = {
  'alone': sharing,
  'shm_2': sharing + {'ranks': 2, 'local': 'auto'},
  'shm_3': sharing + {'ranks': 3, 'local': 'shm'},
  'shm_without_cma': sharing + {'ranks': 2, 'local': 'shm,cma=off'},
  'shm_pinned': sharing + {'ranks': 2, 'local': 'shm', 'seat': 'pinned'},
  'shm_without_standby': sharing + {'ranks': 2, 'local': 'shm', 'seat': 'caller,standby=off'},
  'shm_and_af_xdp': apart + {'wire': 'shm+af_xdp:wire0'},
  'shm_and_af_packet': apart + {'ranks': 4, 'wire': 'shm+af_packet:wire0'},
  'alone_on_memif': sharing + {'env': {'ORIEL_WIRE': 'memif'}},
  'memif_2': apart + {'ranks': 2},
  'memif_3': apart + {'ranks': 3},
  'memif_3_faults': apart + {
    'ranks': 3,
    'faults': 'drop=0.1,duplicate=0.1,reorder=0.1,corrupt=0.1,seed=1',
  },
  'memif_pinned': apart + {'ranks': 2, 'seat': 'pinned'},
  'memif_pinned_faults': apart + {'ranks': 2, 'seat': 'pinned', 'faults': 'drop=0.05,reorder=0.05,seed=3'},
  'memif_without_standby': apart + {'ranks': 2, 'seat': 'caller,standby=off'},
  'memif_small_pool': apart + {'ranks': 2, 'env': {'ORIEL_POOL_FRAMES': '256'}},
  'af_packet_unequal_mtus': apart + {'wire': 'af_packet:wire0', 'mtus': ['1500', '1000']},
  'af_xdp': apart + {'wire': 'af_xdp:wire0'},
  'af_xdp_faults': apart + {
    'wire': 'af_xdp:wire0',
    'env': {'ORIEL_FAULTS': 'drop=0.1,duplicate=0.1,reorder=0.1,corrupt=0.1,seed=2'},
  },
  'dataplane_alone': sharing + {'ranks': 1, 'dataplane': true},
  'dataplane_2': apart + {'ranks': 2, 'dataplane': true},
  'dataplane_3_faults': apart + {
    'ranks': 3,
    'dataplane': true,
    'faults': 'drop=0.05,duplicate=0.05,reorder=0.05,corrupt=0.05,seed=4',
  },
  'dataplane_on_shm': sharing + {'ranks': 2, 'local': 'shm', 'dataplane': true},
  'two_dataplanes_on_af_xdp': apart + {'ranks': 4, 'wire': 'af_xdp:wire0', 'env': {'DATAPLANES': '0 1'}},
  'dataplane_and_linked_on_af_packet': apart + {'wire': 'af_packet:wire0', 'env': {'DATAPLANES': '0'}},
  'dataplanes_on_shm_and_af_packet': apart + {
    'ranks': 4,
    'wire': 'shm+af_packet:wire0',
    'env': {'DATAPLANES': '0 1'},
  },
  'memif_limits': limits,
  'shm_limits': limits + {'local': 'shm'},

  'hosted': {'filter': 'Hosted.*', 'ranks': 3, 'local': 'shm'},
  'library': {'filter': 'Library.*:AllocationCounter.*'},
  'successive_nodes_alone': {'filter': 'Joining.OneNodeCanFollowAnother'},
  'other_release': {'filter': 'Joining.ARankOfAnotherRelease*', 'ranks': 1},
  'eight_ranks': {'filter': 'Joining.EveryRankReaches*', 'ranks': 8},
  'flood': {'filter': 'Flood.*', 'ranks': 4},
  'noise': {'filter': 'BadFrames.Noise*', 'wire': 'af_packet:wire0'},
}

foreach name, filter : {
  'bad_options': 'Joining.BadOptions*',
  'options_and_environment': 'Joining.OptionsOverride*',
  'absent_rank': 'Joining.ARankThatNeverComes*',
  'different_keys': 'Joining.RanksWithDifferentKeys*',
  'successive_nodes': 'Joining.OneNodeCanFollowAnother',
  'silence': 'SideEffects.PrintsNothing',
  'signals_and_affinity': 'SideEffects.LeavesSignals*',
  'no_standby_thread': 'WithoutStandby.NoThread*',
  'polling': 'WithoutStandby.Polling*',
  'leaving_first': 'Leaving.ARankThatLeavesFirst*',
  'peer_lost': 'Leaving.ByAnException*',
  'window_unwound': 'Leaving.AWindowByAnException*',
  'windows_left': 'Leaving.NamesTheWindows*',
  'windows_served': 'Leaving.ServesAWindow*',
  'coalescing': 'WithoutStandby.TheCoalescing*',
  'adjoining_puts': 'WithoutStandby.AdjoiningPuts*',
  'atomic_order': 'WithoutStandby.OnlyWithoutOrdering*',
  'window_defaults': 'Joining.WindowDefaults*',
  'broken_window': 'OutOfStep.AMissedFence*',
  'broken_group': 'OutOfStep.ATimedOutCollective*',
  'collective_deadlines': 'OutOfStep.EveryCollective*',
  'free_deadline': 'OutOfStep.Freeing*',
  'cost': 'Cost.*',
  'fault_counters': 'BadFrames.InjectedFaults*',
}
  api_jobs += {name: {'filter': filter, 'ranks': 2}}
endforeach

# These differ where parts are mapped.
foreach name : ['silence', 'polling', 'peer_lost', 'window_unwound', 'windows_left', 'broken_window',
                'leaving_first', 'successive_nodes', 'flood', 'windows_served', 'coalescing']
  api_jobs += {'shm_' + name: api_jobs[name] + {'local': 'shm'}}
endforeach
foreach name : ['leaving_first', 'peer_lost', 'window_unwound', 'windows_served', 'broken_window',
                'broken_group', 'free_deadline']
  api_jobs += {'pinned_' + name: api_jobs[name] + {'seat': 'pinned'}}
  api_jobs += {'dataplane_' + name: api_jobs[name] + {'dataplane': true}}
endforeach
foreach name : ['silence', 'signals_and_affinity', 'successive_nodes', 'flood']
  api_jobs += {'dataplane_' + name: api_jobs[name] + {'dataplane': true}}
endforeach
foreach name, hosts : {'linked': '', 'dataplane_server': '0', 'dataplane_client': '1'}
  api_jobs += {
    'service_' + name: {'filter': 'AcrossHosts.*', 'wire': 'af_xdp:wire0', 'env': {'DATAPLANES': hosts}},
  }
endforeach

# The hosts' own MTU is 1,500.
across = apart + {'filter': 'Messages.*:Locks.*/create:*Large*-*/shared'}
foreach name, job : {
  'af_xdp': across + {'wire': 'af_xdp:wire0', 'env': {'ROUTER_MTU': '1100'}},
  'af_packet': across + {'wire': 'af_packet:wire0', 'env': {'ROUTER_MTU': '1500'}},
  'dataplane': across + {'wire': 'af_packet:wire0', 'env': {'ROUTER_MTU': '576', 'DATAPLANES': '0'}},
  'service': api_jobs['service_linked'] + {'env': {'ROUTER_MTU': '1100'}},
}
  api_jobs += {'routed_' + name: job}
endforeach

api_jobs += {
  'xdp_filter': {'filter': 'XdpFilter.*', 'wire': 'af_xdp:wire0'},
  'xdp_leftover': {'filter': 'XdpLeftover.*', 'wire': 'af_xdp:wire0'},
  'xdp_beside_kernel': {'filter': 'SharedInterface.*', 'wire': 'af_xdp:wire0'},
  'xdp_dataplane_beside_kernel': {'filter': 'SharedInterface.*', 'wire': 'af_xdp:wire0', 'env': {'DATAPLANES': '0'}},
  'dying_client': {'filter': 'DyingClient.*', 'wire': 'af_xdp:wire0'},
  'silence_on_af_xdp': {'filter': 'Silence.AStopped*', 'wire': 'af_xdp:wire0'},
  'silence_for_dataplane': {'filter': 'Silence.AStopped*', 'wire': 'af_packet:wire0', 'env': {'DATAPLANES': '0'}},
  'lost_host_on_af_xdp': {'filter': 'Silence.TheHost*', 'wire': 'af_xdp:wire0'},
  'lost_host_for_dataplane': {'filter': 'Silence.TheHost*', 'wire': 'af_packet:wire0', 'env': {'DATAPLANES': '0'}},
  'stopped_client_among_hosts': {
    'filter': 'AStoppedClient.*',
    'ranks': 4,
    'wire': 'shm+af_xdp:wire0',
    'env': {'DATAPLANES': '0 1'},
  },
  'computing': {'filter': 'Silence.ARankThatComputes*', 'wire': 'af_xdp:wire0'},
  'computing_without_standby': {
    'filter': 'Silence.ARankThatComputes*',
    'wire': 'af_packet:wire0',
    'env': {'ORIEL_PROGRESS': 'caller,standby=off'},
  },
}
patient = {'ORIEL_PEER_TIMEOUT_MS': '4000'}
foreach name, job : {
  'shm': {'ranks': 4, 'local': 'shm'},
  'memif': {'ranks': 4},
  'pinned': {'ranks': 3, 'seat': 'pinned'},
  'dataplane': {'ranks': 3, 'dataplane': true},
  'af_xdp': {'wire': 'af_xdp:wire0', 'env': patient},
  'two_hosts': {'ranks': 4, 'wire': 'shm+af_packet:wire0', 'env': patient},
}
  api_jobs += {'dying_' + name: job + {'filter': 'Dying.*'}}
endforeach
foreach name, job : {
  'shm': {'ranks': 4, 'local': 'shm'},
  'memif': {'ranks': 2},
  'faults': {'ranks': 3, 'faults': 'drop=0.1,duplicate=0.1,reorder=0.1,seed=5'},
  'pinned': {'ranks': 2, 'local': 'shm', 'seat': 'pinned'},
  'without_standby': {'ranks': 2, 'local': 'shm', 'seat': 'caller,standby=off'},
  'dataplane': {'ranks': 3, 'dataplane': true},
  'af_xdp': {'wire': 'af_xdp:wire0', 'env': {'DATAPLANES': '0 1'}},
  'two_hosts': {'ranks': 4, 'wire': 'shm+af_packet:wire0'},
}
  api_jobs += {'departure_' + name: job + {'filter': 'Departure.*:Uncollected.*'}}
  api_jobs += {'deadlock_' + name: job + {'filter': 'Deadlock*'}}
endforeach
api_jobs += {
  'wait_cycles': {'filter': 'WaitCycle*', 'ranks': 3, 'local': 'shm'},
  'wait_cycles_pinned': {'filter': 'WaitCycle*', 'ranks': 2, 'seat': 'pinned'},
}
foreach name, hosts : {'linked': '', 'dataplane_client': '1'}
  outage = {'wire': 'af_packet:wire0', 'env': {'ROUTER_MTU': '1500', 'DATAPLANES': hosts}}
  api_jobs += {'short_outage_' + name: outage + {'filter': 'AnOutage.Shorter*', 'suite': ['api', 'long']}}
  api_jobs += {'long_outage_' + name: outage + {'filter': 'AnOutage.Longer*'}}
endforeach
foreach kind : ['af_packet', 'af_xdp']
  railed = {'wire': f'@kind@:wire0+@kind@:wire1', 'env': {'ROUTER_MTU': '1500', 'RAILS': '2'}}
  api_jobs += {'rails_' + kind: railed + {'filter': 'Railed.*'}}
endforeach
api_jobs += {
  'dataplane_and_linked_on_shm_and_af_packet': across + {
    'filter': 'Windows.*/allocate:Locks.*/allocate',
    'ranks': 4,
    'wire': 'shm+af_packet:wire0',
    'env': {'DATAPLANES': '0'},
  },
}
api_jobs += {'rails_behaviours': across + railed}

api_jobs += {'shm_cost': {'filter': 'Cost.TheWarm*:Cost.ARankHolds*', 'ranks': 2, 'local': 'shm'}}

foreach kind : ['af_packet', 'af_xdp']
  api_jobs += {
    kind + '_unprivileged': {'filter': 'Joining.WithoutPrivilege*', 'wire': kind + ':wire0'},
  }
  api_jobs += {kind + '_silence': {'filter': 'SideEffects.PrintsNothing', 'wire': kind + ':wire0'}}
endforeach

# Over these seeds the first and the last frames of a job are lost too.
foreach seed : range(1, 11)
  api_jobs += {
    f'lossy_exit_@seed@': {
      'filter': 'Joining.EveryRankReaches*',
      'ranks': 2 + seed % 2,
      'faults': f'drop=0.3,seed=@seed@',
    },
  }
endforeach

# Each adds to `api_jobs`.
subdir('launchers')
subdir('limits')
subdir('liveness')
subdir('window')

foreach name, job : api_jobs
  program = job.get('program', api_scenarios)
  filter = '--gtest_filter=' + job['filter']
  if 'wire' in job
    runner = in_namespaces
    arguments = [oriel_command, job.get('ranks', 2).to_string(), job['wire']]
    arguments += [job.get('mtus', ['1500', '1500']), program, filter]
  elif 'ranks' in job
    runner = oriel_command
    arguments = ['run', '-n', job['ranks'].to_string(), '--wire', job.get('local', 'memif')]
    arguments += 'faults' in job ? ['--faults', job['faults']] : []
    arguments += ['--', program, filter]
    if 'seat' in job
      runner = find_program('../support/with_progress')
      arguments = [job['seat'], oriel_command] + arguments
    elif 'dataplane' in job
      runner = with_dataplane
      arguments = ['ORIEL_PROGRESS', oriel_command, job.get('local', 'memif'), '1', oriel_command] + arguments
    endif
  else
    runner = program
    arguments = [filter]
  endif
  test(
    name,
    runner,
    args: arguments,
    env: job.get('env', {}),
    suite: job.get('suite', 'api'),
    is_parallel: false,
    timeout: job.get('timeout', 120),
  )
endforeach
