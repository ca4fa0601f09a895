libbpf = dependency('libbpf', required: get_option('xdp'))
libxdp = dependency('libxdp', required: get_option('xdp'))
clang = find_program('clang', 'clang-14', required: get_option('xdp'))
has_xdp = libbpf.found() and libxdp.found() and clang.found()

if not has_xdp
  layers += static_library('xdp', 'absent.cpp', kwargs: layer)
  subdir_done()
endif

# The kernel's headers need the ones for this machine.
multiarch = run_command(compiler.cmd_array(), '-print-multiarch', check: false).stdout().strip()
xdp_object = custom_target(
  input: 'filter.bpf.c',
  output: 'filter.bpf',
  command: [
    [clang, '-target', 'bpf', '-O2', '-g', '-Wall', get_option('werror') ? ['-Werror'] : []],
    ['-idirafter', '/usr/include' / multiarch, '-c', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
xdp_bytes = custom_target(
  input: xdp_object,
  output: 'program.c',
  command: [find_program('embed'), 'oriel_xdp_program', '@INPUT@'],
  capture: true,
)

layer += {'dependencies': layer['dependencies'] + [libbpf, libxdp]}
layers += static_library('xdp', 'filter.cpp', xdp_bytes, kwargs: layer)

# Nothing links it, but the compiler and the lint see it.
static_library('xdp_absent', 'absent.cpp', kwargs: layer)
