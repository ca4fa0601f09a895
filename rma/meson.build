layers += static_library(
  'rma',
  'access.cpp',
  'access_transfers.cpp',
  'epoch.cpp',
  'visit.cpp',
  kwargs: layer,
)
