# 1.14.35 is the first to tell whether a device places data in order.
ibverbs = dependency('libibverbs', version: '>=1.14.35', required: get_option('verbs'), include_type: 'system')

layers += static_library(
  'verbs',
  'options.cpp',
  ibverbs.found() ? ['adapter.cpp', 'port.cpp', 'verbs_link.cpp', 'wire.cpp'] : 'absent.cpp',
  kwargs: layer + {'dependencies': layer['dependencies'] + [ibverbs]},
)
layer += {'dependencies': layer['dependencies'] + [ibverbs.partial_dependency(link_args: true)]}

# Nothing links it, but the compiler and the lint see it.
if ibverbs.found()
  static_library('verbs_absent', 'absent.cpp', kwargs: layer)
endif
