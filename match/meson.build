layers += static_library(
  'match',
  'receiver.cpp',
  'receiver_records.cpp',
  'receiver_requeue.cpp',
  'matcher.cpp',
  'reply_tracker.cpp',
  'backlog_scanner.cpp',
  'sender.cpp',
  'message_store.cpp',
  kwargs: layer,
)
