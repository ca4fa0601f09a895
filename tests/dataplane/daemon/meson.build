# Real dataplanes, servers and clients, as the test's own children.
daemon_test = executable(
  'daemon_test',
  '../../cli/command.cpp',
  '../../api/shm/job.cpp',
  'dataplane.cpp',
  'death_test.cpp',
  'idle_test.cpp',
  'protocol_violation_test.cpp',
  'service_address_test.cpp',
  'service_leaving_test.cpp',
  'service_test.cpp',
  'serving_test.cpp',
  'settings_test.cpp',
  'stat_test.cpp',
  # For the programs that speak the protocol by hand. The layers would take far longer to link.
  files(
    '../../../dataplane/bootstrap/control_socket.cpp',
    '../../../drivers/fork.cpp',
    '../../../drivers/local_socket.cpp',
    '../../../drivers/public_socket.cpp',
    '../../../pools/segment.cpp',
  ),
  cpp_args: [
    '-DORIEL_COMMAND="@0@"'.format(oriel_command.full_path()),
    '-DORIEL_EXAMPLE_SETTINGS="@0@"'.format(meson.project_source_root() / 'share/dataplane.toml'),
  ],
  dependencies: [launcher_dep, oriel_dep, boost, json, gtest_without_main, gmock, threads],
  override_options: ['optimization=0'],
)

foreach name, filter : {
  'serving': 'Serving.*:Attaching.*',
  'deaths': 'AProgram.*:TheDataplane.*:Sigterm.*',
  'protocol_violations': 'ProtocolViolation.*',
  'services': 'Service*',
  'settings': 'Settings.*',
  'stat': 'Stat*',
}
  test(
    'daemon_' + name,
    daemon_test,
    args: '--gtest_filter=' + filter,
    depends: oriel_command,
    suite: 'daemon',
    timeout: 240,
    kwargs: slow,
  )
endforeach

test(
  'daemon_idle',
  in_own_network,
  args: [daemon_test, '--gtest_filter=IdleDataplane.*'],
  depends: oriel_command,
  suite: 'daemon',
  timeout: 120,
)

foreach name, mode_and_wire : {
  'linked': ['linked', 'memif'],
  'dataplane': ['dataplane', 'memif'],
  'udp': ['linked', 'udp:wire0'],
  'af_packet_dataplane': ['dataplane', 'af_packet:wire0'],
}
  test(
    'capture_' + name,
    find_program('capture_test.sh'),
    args: [oriel_command, api_behaviours, files('../../../share/oriel.lua'), mode_and_wire],
    suite: 'daemon',
    timeout: 120,
  )
endforeach
