failing_ranks = executable(
  'failing_ranks',
  'failing_ranks.cpp',
  dependencies: [oriel_dep, threads],
  override_options: ['optimization=0'],
)

test(
  'cli',
  executable(
    'cli_test',
    'root_cause_test.cpp',
    'command.cpp',
    'cores_test.cpp',
    'doctor_test.cpp',
    'ending_test.cpp',
    'start_test.cpp',
    'usage_test.cpp',
    cpp_args: [
      '-DORIEL_COMMAND="@0@"'.format(oriel_command.full_path()),
      '-DORIEL_FAILING_RANKS="@0@"'.format(failing_ranks.full_path()),
      '-DORIEL_EXPECTED_VERSION="@0@"'.format(meson.project_version()),
    ],
    dependencies: [launcher_dep, oriel_dep, gtest, gmock],
    override_options: ['optimization=0'],  # These tests only wait, so they are built quickly.
  ),
  depends: [oriel_command, failing_ranks],
  timeout: 180,
  kwargs: slow,
)
