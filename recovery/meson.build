# The launcher has these too.
job_control_sources = files('job_control_page.cpp', 'files.cpp')

layers += static_library(
  'recovery',
  'checkpoint.cpp',
  'determinant_log.cpp',
  'first_release_plans.cpp',
  'log.cpp',
  'receive_tracker.cpp',
  'sender_log.cpp',
  'incarnation.cpp',
  'incarnation_checkpoints.cpp',
  job_control_sources,
  kwargs: layer,
)
