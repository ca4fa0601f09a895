# Tests on Soft-RoCE, in a guest of scripts/lab.

if not ibverbs.found()
  subdir_done()
endif

verbs_scenarios = executable(
  'verbs_scenarios',
  'spy.cpp',
  'target_test.cpp',
  'trouble_test.cpp',
  'work_test.cpp',
  link_whole: api_harness,
  dependencies: api_dependencies + [ibverbs, dependency('dl')],
  override_options: ['optimization=0'],
  build_by_default: not sanitized,
)

# A sanitizer makes the emulation too slow for every run.
if not sanitized
  foreach part : ['behaviours', 'scenarios']
    test(
      'verbs_' + part,
      find_program('../../../scripts/lab'),
      args: [
        ['--rdma', '--memory', '4G', '--timeout', '900', '--'],
        [files('in_guest'), part, oriel_command, api_behaviours, api_scenarios, verbs_scenarios],
        dataplane_test,
      ],
      suite: 'lab',
      timeout: 920,
      kwargs: part == 'behaviours' ? slow : alone,
    )
  endforeach
endif
