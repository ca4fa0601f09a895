foreach example, behaviours : {
  'auction': [
    'books_agree_after_200_kills_on_shm',
    'books_agree_after_200_kills_on_memif',
    'fails_unless_outcomes_are_replayed_on_shm',
    'fails_unless_outcomes_are_replayed_on_memif',
    'runs_without_recovery',
    'prints_usage_for_bad_arguments',
  ],
  'halo_exchange': [
    'matches_serial_plate_on_shm',
    'matches_serial_plate_on_memif',
    'matches_serial_plate_despite_faults',
    'exchanges_columns_longer_than_a_frame',
    'takes_strips_of_one_column',
    'leaves_the_plate_cold_after_no_steps',
    'prints_usage_for_bad_arguments',
    'names_a_bad_wire',
  ],
  'key_value': [
    'keeps_what_clients_at_once_have_set',
    'replaces_erases_and_fills_up',
    'names_what_it_refuses',
  ],
  'sample_sort': [
    'agrees_with_sort_and_shares_the_keys_out',
    'takes_fewer_keys_than_ranks',
    'prints_usage_for_bad_arguments',
  ],
  'tickets': [
    'draws_each_ticket_on_shm',
    'draws_each_ticket_on_memif',
    'runs_alone',
    'names_a_bad_wire',
  ],
  'tour': ['prints_visits_of_three_ranks', 'runs_alone'],
  'word_count': [
    'matches_serial_count_on_one_rank',
    'matches_serial_count_on_three_ranks',
    'matches_serial_count_on_four_ranks',
    'matches_serial_count_despite_faults',
    'counts_one_big_file_of_many_words',
    'prints_only_the_commonest',
    'reads_files_as_editors_save_them',
    'keeps_letters_of_any_script_in_words',
    'tells_long_words_and_prefixes_apart',
    'counts_nothing_in_an_empty_file',
    'warns_of_bytes_that_are_not_utf8',
    'names_a_missing_file',
    'names_a_directory',
    'names_an_unreadable_file',
    'prints_usage_for_bad_arguments',
  ],
  'work_queue': [
    'does_each_batch_once_on_shm',
    'does_each_batch_once_on_memif',
    'does_each_batch_once_despite_faults',
    'takes_fewer_batches_than_ranks',
    'prints_usage_for_bad_arguments',
    'names_a_bad_wire',
  ],
}
  script = find_program(example + '_test.sh')
  foreach behaviour : behaviours
    is_long = behaviour.contains('200_kills')
    test(
      example + '.' + behaviour,
      script,
      args: [oriel_command, get_variable(example), behaviour],
      suite: ['examples'] + (is_long ? full_if_sanitized : []),
      timeout: 300,
      kwargs: is_long ? slow : {},
    )
  endforeach
endforeach
