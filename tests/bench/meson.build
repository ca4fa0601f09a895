foreach behaviour : [
  'plain_prints_every_figure_for_an_allocated_window',
  'plain_prints_every_figure_for_a_created_window',
  'the_c_api_has_every_figure',
  'a_service_has_every_figure_but_the_collective_ones',
  'only_picks_figures_at_any_scale',
  'brief_prints_latencies_and_rates',
  'full_table_sweeps_sizes',
  'refuses_any_job_size_but_two',
]
  test(
    'bench.' + behaviour,
    find_program('command_test.sh'),
    args: [oriel_command, behaviour],
    suite: ['bench'] + (behaviour.contains('table') or behaviour.contains('allocated') ? full_if_sanitized : []),
    timeout: 300,
  )
endforeach

# Stepping through instrumented code takes minutes, and a plain program cannot preload it.
if not sanitized
  behaviours = ['instructions_are_counted_repeatably', 'growth_has_a_row_for_peers', 'paths_runs_oriel_beside_tcp']
  behaviours += [
    'compare_rates_each_interface',
    'compare_summarises_its_rows',
    'compare_leaves_out_what_crashes_the_library',
  ]
  if 'mpich' in mpi_hosts
    behaviours += ['compare_plots_three_contenders', 'mpi_program_runs_the_chosen_figures']
  endif
  foreach behaviour : behaviours
    test(
      'bench.' + behaviour,
      find_program('programs_test.sh'),
      args: [meson.project_build_root(), behaviour],
      suite: 'bench',
      timeout: 300,
      kwargs: slow,
    )
  endforeach
endif
