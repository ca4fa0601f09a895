pmix = dependency('pmix', version: '>=4.2', required: get_option('pmix'), include_type: 'system')

layers += static_library(
  'pmix_job',
  pmix.found() ? 'client.cpp' : 'absent.cpp',
  kwargs: layer + {'dependencies': layer['dependencies'] + [pmix]},
)
layer += {'dependencies': layer['dependencies'] + [pmix.partial_dependency(link_args: true)]}

# Nothing links it, but the compiler and the lint see it.
if pmix.found()
  static_library('pmix_absent', 'absent.cpp', kwargs: layer)
endif
