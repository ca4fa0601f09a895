foreach behaviour : [
  'plain_prints_every_figure_for_an_allocated_window',
  'plain_prints_every_figure_for_a_created_window',
  'brief_prints_latencies_and_rates',
  'full_table_sweeps_sizes',
  'refuses_any_job_size_but_two',
]
  test(
    'bench.' + behaviour,
    find_program('command_test.sh'),
    args: [oriel_command, behaviour],
    suite: 'bench',
    is_parallel: false,
    timeout: 300,
  )
endforeach
