dataplane_test = executable(
  'dataplane_test',
  'biased_lock_test.cpp',
  'config_test.cpp',
  'direct_receive_test.cpp',
  'backoff_test.cpp',
  'pinned_test.cpp',
  'executor_test.cpp',
  'sleep_test.cpp',
  'waking_test.cpp',
  leak_suppressions,
  dependencies: [layers_dep, gtest],
  override_options: ['optimization=0'],
)

test(
  'dataplane',
  dataplane_test,
  args: '--gtest_filter=-Waking.*',
  suite: ['dataplane', 'threads'],
  timeout: 120,
  kwargs: alone,
)

waking = [dataplane_test, '--gtest_filter=Waking.*']
test(
  'waking_shm',
  oriel_command,
  args: ['run', '-n', '2', '--wire', 'shm', '--', waking],
  suite: ['dataplane', 'threads'],
  timeout: 120,
)
foreach name, job : {
  'udp': ['shm+udp:wire0', {}],
  'faults': ['udp:wire0', {'ORIEL_FAULTS': 'drop=0.1,reorder=0.1'}],
  'af_xdp': ['af_xdp:wire0', {}],
  'rails': ['af_packet:wire0+af_packet:wire1', {'ROUTER_MTU': '1500', 'RAILS': '2'}],
  'dataplane': ['shm+af_xdp:wire0', {'DATAPLANES': '0'}],
}
  test(
    'waking_' + name,
    in_namespaces,
    args: [oriel_command, '2', job[0], '1500', '1500', waking],
    env: job[1],
    suite: 'dataplane',
    timeout: 120,
  )
endforeach

# The ranks ping each other while the test counts wake-ups.
test(
  'waking_keepalives',
  in_namespaces,
  args: [
    [oriel_command, '2', 'udp:wire0', '1500', '1500'],
    [dataplane_test, '--gtest_filter=Waking.AThreadThatWaits*'],
  ],
  env: {'ORIEL_PEER_TIMEOUT_MS': '2000'},
  suite: 'dataplane',
  timeout: 120,
)
