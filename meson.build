project(
  'oriel',
  ['cpp', 'c'],
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0',
  default_options: [
    'cpp_std=c++20',
    'c_std=c11',
    'buildtype=release',
    'warning_level=2',
    'b_ndebug=if-release',
    'pkgconfig.relocatable=true',
    # Most of a source's time goes on DPDK's and Boost's headers, so each target reads them once.
    'unity=on',
    'unity_size=64',
  ],
)

# It rises whenever a public struct's layout, or a call that inline code makes, changes.
soversion = 1

compiler = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', '-Wconversion', '-Wno-sign-conversion', language: ['cpp', 'c'])

public_headers = include_directories('include')
private_headers = include_directories('.', 'include')
fmt = dependency('fmt')
threads = dependency('threads')

# The ways between the installed directories, by which each finds the others if the prefix is moved.
ways = {}
foreach from, destinations : {'bindir': ['libdir'], 'libdir': ['bindir', 'includedir']}
  from_here = {}
  foreach to : destinations
    way = run_command(
      ['realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to'],
      [get_option('prefix') / get_option(from), get_option('prefix') / get_option(to)],
      check: true,
    )
    from_here += {to: way.stdout().strip()}
  endforeach
  ways += {from: from_here}
endforeach

# Each folder adds to the build only what the folders before it allow.
subdir('base')
subdir('telemetry')
subdir('pools')
subdir('datatype')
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
subdir('share')
alias_target('installed', oriel_command, mpi_layers)

if not meson.is_subproject()
  subdir('bench/programs')
  subdir('bench/suites')
  subdir('examples')
  subdir('tests')
endif
