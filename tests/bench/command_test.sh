#!/bin/bash
# Checks one behaviour of `oriel bench`, but never its speed. Usage: command_test.sh ORIEL BEHAVIOUR
set -euo pipefail
export LC_ALL=C

oriel=$(realpath "$1")
number='[0-9]+\.[0-9]+'
percentiles=" +$number( +($number|-)){2} +[0-9]+"

output=$(mktemp)
trap 'rm -f "$output"' EXIT

# bench RANKS ARGUMENT...
bench() {
  "$oriel" run -n "$1" --wire memif -- "$oriel" bench --sample-ms 2 "${@:2}"
}

# expect_lines COUNT PATTERN
expect_lines() {
  test "$(grep -cE "$2" "$output")" -eq "$1" || {
    echo "Expected $1 lines that match: $2"
    exit 1
  }
}

point_to_point=(
  put_flush_us get_flush_us fetch_add_flush_us put_rate_M_per_s put_1MiB_GB_per_s
  accumulate_GB_per_s lock_put_unlock_us send_round_trip_us send_rate_M_per_s deep_match_us
  busy_target_us compare_swap_us scattered_{put,get,add}_M_per_s put_{4,64}KiB_us get_1MiB_GB_per_s
  column_put_us tile_get_us round_trip_{256B,4KiB,32KiB,512KiB,4MiB}_us column_round_trip_us
  exchange_64KiB_us unexpected_any_M_per_s
)
collective=(
  fence_put_us post_start_put_us make_free_window_us barrier_us allreduce_{8B,1MiB}_us
  broadcast_1MiB_us allgather_64KiB_us
)

# expect_figures NAME...
expect_figures() {
  cut -d ' ' -f 1 "$output" | diff - <(printf '%s\n' "$@")
  awk 'NF != 2 || $2 !~ /^[0-9][0-9.e+-]*$/ || $2 <= 0 { exit 1 }' "$output"
}

# expect_every_figure ARGUMENT...
expect_every_figure() {
  bench 2 --plain "$@" | tee "$output"
  expect_figures "${point_to_point[@]}" "${collective[@]}"
}

expect_latencies_and_rates() {
  local row
  for row in 'put . flush' 'get . flush' 'fetch-add . flush' 'lock . put . unlock' \
    'message round trip'; do
    expect_lines 1 "^  $row$percentiles\$"
  done
  expect_lines 2 "^  8-byte (puts|messages) +$number M/s\$"
  expect_lines 2 "^  (1 MiB put|sum of).* $number GB/s\$"
}

plain_prints_every_figure_for_an_allocated_window() { expect_every_figure --window allocate; }
plain_prints_every_figure_for_a_created_window() { expect_every_figure --window create; }
the_c_api_has_every_figure() { expect_every_figure --interface c --scale 0.1; }

a_service_has_every_figure_but_the_collective_ones() {
  bench 2 --plain --interface service --scale 0.1 | tee "$output"
  expect_figures "${point_to_point[@]}"
}

# The scale makes the longest transfer outgrow the usual buffers.
only_picks_figures_at_any_scale() {
  bench 2 --plain --only 4MiB tile --scale 1.3 | tee "$output"
  expect_figures tile_get_us round_trip_4MiB_us
}

brief_prints_latencies_and_rates() {
  bench 2 --brief | tee "$output"
  expect_lines 1 'wire memif, allocated window$'
  expect_lines 1 'p50 us +p99 us +p99.9 us'
  expect_lines 4 " $number (us|M/s|GB/s)\$"
  expect_latencies_and_rates
}

full_table_sweeps_sizes() {
  bench 2 --window create | tee "$output"
  expect_lines 1 'wire memif, created window$'
  expect_latencies_and_rates
  expect_lines 3 "^  8 B$percentiles +$number\$"
  expect_lines 3 "^  4 MiB$percentiles +$number\$"
  expect_lines 31 " $number (us|M/s|GB/s)\$"
  expect_lines 1 "receives posted +$number us\$"
  expect_lines 1 "target computing +$number us\$"
}

refuses_any_job_size_but_two() {
  local ranks status
  for ranks in 1 3; do
    status=0
    bench "$ranks" --plain 2>&1 | tee "$output" || status=$?
    test "$status" -eq 1
    expect_lines 1 "needs exactly 2 ranks, and this job has $ranks"
    expect_lines 1 'oriel run -n 2 -- oriel bench'
  done
}

"$2"
