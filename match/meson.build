layers += static_library(
  'match',
  'inbox.cpp',
  'inbox_records.cpp',
  'inbox_returned.cpp',
  'matcher.cpp',
  'reply_ledger.cpp',
  'scanner.cpp',
  'sender.cpp',
  'store.cpp',
  kwargs: layer,
)
