project(
  'oriel',
  ['cpp', 'c'],
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0',
  default_options: [
    'cpp_std=c++20',
    'c_std=c11',
    'buildtype=release',
    'warning_level=2',
    'b_ndebug=if-release',
    # Most of a source's time goes on DPDK's and Boost's headers, so each target reads them once.
    'unity=on',
    'unity_size=64',
  ],
)

compiler = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', '-Wconversion', '-Wno-sign-conversion', language: ['cpp', 'c'])

public_headers = include_directories('include')
private_headers = include_directories('.', 'include')
fmt = dependency('fmt')
threads = dependency('threads')

# Each folder adds to the build only what the folders before it allow.
subdir('pools')
subdir('drivers')
subdir('transport')
subdir('match')
subdir('collective')
subdir('rma')
subdir('recovery')
subdir('dataplane')
subdir('api')
subdir('interop/mpi')
subdir('bench')
subdir('cli')
subdir('examples')
subdir('share')
subdir('tests')
