# Tests that need devices, which scripts/lab emulates. They share one guest, since a boot is slow.

lab_scenarios = executable(
  'lab_scenarios',
  'refusal_test.cpp',  # First, since the others' shared node keeps the NIC.
  'nic_test.cpp',
  include_directories: private_headers,
  link_whole: api_harness,
  dependencies: api_dependencies,
  override_options: ['optimization=0'],
  build_by_default: not sanitized,
)

# A sanitizer makes the emulation too slow for every run.
if not sanitized
  test(
    'nics',
    find_program('../../scripts/lab'),
    args: [
      ['--rdma', '--nics', 'virtio-net-pci e1000 virtio-net-pci', '--timeout', '900', '--'],
      [files('in_guest'), oriel_command, api_behaviours, lab_scenarios, drivers_test, api_limits],
      [daemon_test, dataplane_test],
    ],
    suite: 'lab',
    timeout: 920,
    kwargs: slow,
  )
endif
