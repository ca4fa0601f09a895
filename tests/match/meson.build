match_test = executable(
  'match_test',
  '../collective/deadlock_detector_test.cpp',
  'backlog_test.cpp',
  'leaving_test.cpp',
  'reply_tracker_test.cpp',
  'requeue_test.cpp',
  'violation_test.cpp',
  link_with: network,
  dependencies: [layers_dep, gtest],
  override_options: ['optimization=0'],  # The clock is virtual, so only the build's time matters.
)
test('match', match_test, timeout: 180)
