# Tests of the public API alone. Every rank of a job runs the same executable.

api_dependencies = [oriel_dep, gtest_without_main, threads]
api_harness = static_library('api_harness', 'harness.cpp', leak_suppressions, dependencies: api_dependencies)

# Behaviours hold on every wire, and share one node.
api_behaviours = executable(
  'api_behaviours',
  'groups/async_collective_test.cpp',
  'groups/collective_test.cpp',
  'groups/group_test.cpp',
  'groups/mismatch_test.cpp',
  'limits/size_test.cpp',
  'messages/completion_test.cpp',
  'messages/layout_test.cpp',
  'messages/matching_model_test.cpp',
  'messages/message_layout_test.cpp',
  'messages/message_test.cpp',
  'messages/request_test.cpp',
  'window/active_target_test.cpp',
  'window/atomic_test.cpp',
  'window/flavour_test.cpp',
  'window/lock_test.cpp',
  'window/lock_timeout_test.cpp',
  'window/window_layout_test.cpp',
  'window/window_model_test.cpp',
  'window/window_option_test.cpp',
  'window/window_request_test.cpp',
  'window/window_test.cpp',
  link_whole: api_harness,
  dependencies: api_dependencies,
  # Optimised, they test the headers' inlined calls, but take minutes to instrument.
  override_options: [sanitized ? 'optimization=0' : 'optimization=1'],
)

# Scenarios each need a job of their own, and are chosen by a filter.
api_scenarios = executable(
  'api_scenarios',
  'groups/deadlock_test.cpp',
  'groups/departure_test.cpp',
  'groups/missed_collective_test.cpp',
  'launchers/key_file_test.cpp',
  'launchers/pmi_test.cpp',
  'launchers/pmix_test.cpp',
  'launchers/unjoinable_test.cpp',
  'liveness/cut_off_test.cpp',
  'liveness/death_test.cpp',
  'liveness/fork_test.cpp',
  'liveness/outage_test.cpp',
  'node/gather_bootstrap_test.cpp',
  'node/joining_test.cpp',
  'node/leaving_test.cpp',
  'node/library_test.cpp',
  'node/resource_test.cpp',
  'node/service_test.cpp',
  'node/side_effect_test.cpp',
  'node/without_standby_test.cpp',
  'window/named_lock_test.cpp',
  'wires/path_mtu_test.cpp',
  'wires/rails_test.cpp',
  'wires/udp_test.cpp',
  'wires/xdp_filter_test.cpp',
  cpp_args: '-DORIEL_TEST_VERSION="@0@"'.format(meson.project_version()),
  link_whole: api_harness,
  dependencies: api_dependencies,
  override_options: ['optimization=0'],
)

# A job runs the tests of its `filter`, from `api_scenarios` unless it names a `program`. It is one of:
#   - one process;
#   - `ranks` on one host, joined by the wire `local` (memif unless given);
#   - two hosts made of network namespaces and joined by `wire`, with optional `mtus` and `ranks`.
# Any may have an `env`, `faults`, more `suites`, a `timeout`, and a `schedule` of `slow` or `alone`.
# The last two kinds may have a `progress` of pinned, without_standby or dataplane.
job_keys = ['filter', 'program', 'ranks', 'local', 'wire', 'mtus', 'env', 'faults', 'suites', 'timeout']
job_keys += ['schedule', 'progress']

# Every behaviour, for ranks that share memory and for ranks that do not.
sharing = {'program': api_behaviours, 'filter': '-Limits*'}
apart = {'program': api_behaviours, 'filter': '-Limits*:*/shared'}

api_jobs = {
  'named_locks': {'filter': 'NamedLocks.*'},
  'hosted': {'filter': 'Hosted.*', 'ranks': 3, 'local': 'shm'},
  'library': {'filter': 'Library.*:AllocationCounter.*'},
  'successive_nodes_alone': {'filter': 'Joining.OneNodeCanFollowAnother'},
  'other_release': {'filter': 'Joining.ARankOfAnotherRelease*', 'ranks': 1},
  'eight_ranks': {'filter': 'Joining.EveryRankReaches*', 'ranks': 8},
  'flood': {'filter': 'Flood.*', 'ranks': 4, 'schedule': alone},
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
  api_jobs += {'pinned_' + name: api_jobs[name] + {'progress': 'pinned'}}
  api_jobs += {'dataplane_' + name: api_jobs[name] + {'progress': 'dataplane'}}
endforeach
foreach name : ['silence', 'signals_and_affinity', 'successive_nodes']
  api_jobs += {'dataplane_' + name: api_jobs[name] + {'progress': 'dataplane'}}
endforeach
api_jobs += {'dataplane_flood': api_jobs['flood'] + {'progress': 'dataplane', 'suites': full_if_sanitized}}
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
    'progress': 'without_standby',
  },
}
patient = {'ORIEL_PEER_TIMEOUT_MS': '4000'}
foreach name, job : {
  'shm': {'ranks': 4, 'local': 'shm'},
  'memif': {'ranks': 4},
  'pinned': {'ranks': 3, 'progress': 'pinned'},
  'dataplane': {'ranks': 3, 'progress': 'dataplane'},
  'af_xdp': {'wire': 'af_xdp:wire0', 'env': patient},
  'two_hosts': {'ranks': 4, 'wire': 'shm+af_packet:wire0', 'env': patient},
}
  api_jobs += {'dying_' + name: job + {'filter': 'Dying.*'}}
endforeach
foreach name, job : {
  'shm': {'ranks': 4, 'local': 'shm'},
  'memif': {'ranks': 2},
  'faults': {'ranks': 3, 'faults': 'drop=0.1,duplicate=0.1,reorder=0.1,seed=5'},
  'pinned': {'ranks': 2, 'local': 'shm', 'progress': 'pinned'},
  'without_standby': {'ranks': 2, 'local': 'shm', 'progress': 'without_standby'},
  'dataplane': {'ranks': 3, 'progress': 'dataplane'},
  'af_xdp': {'wire': 'af_xdp:wire0', 'env': {'DATAPLANES': '0 1'}},
  'two_hosts': {'ranks': 4, 'wire': 'shm+af_packet:wire0'},
}
  api_jobs += {'departure_' + name: job + {'filter': 'Departure.*:Uncollected*'}}
  api_jobs += {'deadlock_' + name: job + {'filter': 'Deadlock*'}}
endforeach
api_jobs += {
  'wait_cycles': {'filter': 'WaitCycle*', 'ranks': 3, 'local': 'shm'},
  'wait_cycles_pinned': {'filter': 'WaitCycle*', 'ranks': 2, 'progress': 'pinned'},
}
foreach name, hosts : {'linked': '', 'dataplane_client': '1'}
  outage = {'wire': 'af_packet:wire0', 'env': {'ROUTER_MTU': '1500', 'DATAPLANES': hosts}}
  api_jobs += {'short_outage_' + name: outage + {'filter': 'AnOutage.Shorter*', 'suites': full_if_sanitized}}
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
foreach kind, hosts : {'udp': '', 'af_packet': '0'}
  api_jobs += {
    'falling_mtu_' + kind: {
      'filter': 'FallingMtu.*',
      'wire': kind + ':wire0',
      'mtus': ['9000', '9000'],
      'env': {'ROUTER_MTU': '9000', 'DATAPLANES': hosts},
    },
  }
endforeach

api_jobs += {'shm_cost': {'filter': 'Cost.TheWarm*:Cost.ARankHolds*', 'ranks': 2, 'local': 'shm'}}
api_jobs += {'collective_cost': {'filter': 'Cost.TheWarmCollectives*', 'ranks': 5, 'local': 'shm'}}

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
subdir('hosts')
subdir('launchers')
subdir('limits')
subdir('liveness')
subdir('wires')

foreach name, job : api_jobs
  foreach key : job.keys()
    assert(key in job_keys, f'the job @name@ has the unknown key @key@')
  endforeach
  command = [job.get('program', api_scenarios), '--gtest_filter=' + job['filter']]
  env = job.get('env', {}) + ('faults' in job ? {'ORIEL_FAULTS': job['faults']} : {})
  ranks = job.get('ranks', 2).to_string()
  local = job.get('local', 'memif')
  if 'wire' in job
    mtus = job.get('mtus', ['1500', '1500'])
    command = [in_namespaces.full_path(), oriel_command, ranks, job['wire'], mtus] + command
  elif 'ranks' in job
    command = [oriel_command, 'run', '-n', ranks, '--wire', local, '--'] + command
    command = (local == 'auto' ? [in_own_network.full_path()] : []) + command
  endif

  progress = job.get('progress', 'caller')
  if progress == 'dataplane' and 'wire' in job
    env += {'DATAPLANES': '0 1'}
  elif progress == 'dataplane'
    command = [with_dataplane.full_path(), 'ORIEL_PROGRESS', oriel_command, local, '1'] + command
  endif
  test(
    name,
    with_progress,
    args: [progress == 'dataplane' ? 'caller' : progress] + command,
    env: env,
    suite: ['api'] + job.get('suites', []),
    timeout: job.get('timeout', 180),
    kwargs: job.get('schedule', {}),
  )
endforeach
