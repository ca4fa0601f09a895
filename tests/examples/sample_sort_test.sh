#!/bin/bash
# Checks one behaviour of sample_sort. Usage: sample_sort_test.sh ORIEL SAMPLE_SORT BEHAVIOUR
# shellcheck source=tests/examples/jobs.sh
source "$(dirname -- "$0")/jobs.sh"

# expect_sorted WIRE COUNT RANKS...: `sort` finds the same quartiles among the same keys.
expect_sorted() {
  local count=$2 quartiles='' i ranks
  seq "$count" | awk '{ mixed = $1 * 48271 % 67108859; printf "%d\n", mixed * mixed % 67108837 }' \
    | sort -n >keys
  for i in 0 1 2 3 4; do quartiles+=" $(sed -n "$((i * (count - 1) / 4 + 1))p" keys)"; done
  for ranks in "${@:3}"; do
    run "$1" "$ranks" "$count" | tee output
    test "$(head -n 2 output)" = "$count keys, 0 out of order"$'\n'"quartiles:$quartiles"
  done
}

agrees_with_sort_and_shares_the_keys_out() {
  expect_sorted memif 50000 3
  expect_sorted auto 50000 1 2 5
  test "$(awk '/^most on one rank/ { print $NF }' output)" -lt 11000
}

takes_fewer_keys_than_ranks() { expect_sorted auto 2 4; }

prints_usage_for_bad_arguments() {
  expect_usage
  expect_usage 0
}

"$3"
