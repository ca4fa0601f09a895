#!/bin/bash
# Checks one behaviour of halo_exchange. Usage: halo_exchange_test.sh ORIEL HALO_EXCHANGE BEHAVIOUR
# shellcheck source=tests/examples/jobs.sh
source "$(dirname -- "$0")/jobs.sh"

# serial_row SIZE STEPS: the middle row, worked out on one undivided plate.
serial_row() {
  awk -v size="$1" -v steps="$2" 'BEGIN {
    for (i = 1; i <= size; ++i) cell[0, i] = cell[i, 0] = 100
    while (steps-- > 0) {
      for (r = 1; r <= size; ++r) for (c = 1; c <= size; ++c)
        mean[r, c] = (cell[r - 1, c] + cell[r + 1, c] + cell[r, c - 1] + cell[r, c + 1]) / 4
      for (place in mean) cell[place] = mean[place]
    }
    for (c = 1; c <= size; ++c) printf "%g\n", cell[int((size + 1) / 2), c]
  }'
}

# expect_serial_row WIRE SIZE STEPS RANKS...
expect_serial_row() {
  local ranks
  serial_row "$2" "$3" >expected
  for ranks in "${@:4}"; do
    run "$1" "$ranks" "$2" "$3" | diff expected -
  done
}

matches_serial_plate_on_shm() { expect_serial_row auto 13 40 1 2 3 5; }

matches_serial_plate_on_memif() { expect_serial_row memif 13 40 2 3; }

matches_serial_plate_despite_faults() {
  ORIEL_FAULTS=drop=0.05,duplicate=0.05,reorder=0.05,seed=1 expect_serial_row memif 13 20 3
}

# The heat needs 100 steps to reach the seam, which is too many for awk.
exchanges_columns_longer_than_a_frame() {
  "$example" 200 120 >expected
  test "$(sed -n 101p expected)" != 0
  run memif 2 200 120 | diff expected -
}

takes_strips_of_one_column() { expect_serial_row auto 4 10 4; }

leaves_the_plate_cold_after_no_steps() {
  "$example" 3 0 | diff - <(printf '0\n0\n0\n')
}

prints_usage_for_bad_arguments() {
  expect_usage
  expect_usage 8
  expect_usage 8 1 1
  expect_usage 2 1 # fewer columns than ranks
  expect_usage 10001 1
  expect_usage 8x 1
  expect_usage 8 -1
}

names_a_bad_wire() { expect_bad_wire_named 8 1; }

"$3"
