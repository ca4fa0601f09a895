# The launcher has these too.
board_sources = files('board.cpp', 'files.cpp')

layers += static_library(
  'recovery',
  'checkpoint.cpp',
  'journal.cpp',
  'log.cpp',
  'receives.cpp',
  'sends.cpp',
  'session.cpp',
  'session_checkpoints.cpp',
  board_sources,
  kwargs: layer,
)
