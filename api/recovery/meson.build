recovery_sources = files(
  'checkpoints.cpp',
  'logged_messages.cpp',
  'logged_queue.cpp',
  'logged_requests.cpp',
  'logger_service.cpp',
  'remote_logger.cpp',
  'warden.cpp',
)
