dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')
boost = dependency('boost', version: '>=1.81', include_type: 'system')

# One operation crosses five layers, and inlining across them takes a seventh off a round trip.
# GCC's own budget for that runs out before it comes to some one-line functions. Paired stores of pointers
# would stall the loads that follow them.
whole_program = []
if get_option('optimization') in ['2', '3'] and compiler.get_id() == 'gcc'
  whole_program = ['-flto=auto', '--param=inline-unit-growth=200', '-fno-tree-slp-vectorize']
endif

# DPDK's -march names an old x86, for which compilers split each wide load and store in two, and turn a
# prefetch for writing into one for reading.
tuning = compiler.get_supported_arguments('-mtune=generic', '-mprfchw')

# What every internal layer is built with.
layer = {
  'cpp_args': whole_program + tuning + ['-fno-plt', '-fno-semantic-interposition'],
  'include_directories': private_headers,
  'dependencies': [dpdk, boost, fmt, threads],
  'override_options': ['unity=on', 'unity_size=64'],  # which a subproject does not get by default
  'gnu_symbol_visibility': 'inlineshidden',
}

# For the shared library alone: the forms of `operator new` and `operator delete` that it wraps.
heap_hook_sources = files('heap_hooks.cpp')
heap_hook_args = []
foreach symbol : ['_Znwm', '_Znam', '_ZnwmSt11align_val_t', '_ZdlPv', '_ZdlPvm', '_ZdaPv', '_ZdaPvm',
                  '_ZdlPvSt11align_val_t', '_ZdlPvmSt11align_val_t']
  heap_hook_args += '-Wl,--wrap=' + symbol
endforeach

base_sources = files('error.cpp', 'heap.cpp', 'own_threads.cpp', 'thread.cpp')
