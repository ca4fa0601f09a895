#!/bin/bash
# Checks one behaviour of work_queue. Usage: work_queue_test.sh ORIEL WORK_QUEUE BEHAVIOUR
# shellcheck source=tests/examples/jobs.sh
source "$(dirname -- "$0")/jobs.sh"

# expect_each_batch_once WIRE LIMIT RANKS...: `factor` agrees, and the ranks' shares add up.
expect_each_batch_once() {
  local limit=$2 primes ranks
  primes=$(seq 2 $((limit - 1)) | factor | awk 'NF == 2 { ++primes } END { print primes + 0 }')
  for ranks in "${@:3}"; do
    run "$1" "$ranks" "$limit" | tee output
    test "$(head -n 1 output)" = "$primes primes below $limit"
    test "$(awk '/^batches on rank/ { ++ranks; batches += $NF } END { print ranks, batches }' output)" \
      = "$ranks $(((limit + 999) / 1000))"
  done
}

# 200,003 is prime, and must not be counted.
does_each_batch_once_on_shm() { expect_each_batch_once auto 200003 1 2 5; }

does_each_batch_once_on_memif() { expect_each_batch_once memif 200003 2 3; }

does_each_batch_once_despite_faults() {
  ORIEL_FAULTS=drop=0.05,duplicate=0.05,reorder=0.05,seed=1 expect_each_batch_once memif 200003 3
}

takes_fewer_batches_than_ranks() {
  expect_each_batch_once auto 0 3
  expect_each_batch_once auto 3 3
  expect_each_batch_once auto 1000 3
}

prints_usage_for_bad_arguments() {
  expect_usage
  expect_usage ''
  expect_usage 10 10
  expect_usage 1e6
  expect_usage -1
  expect_usage 1000000000001
}

names_a_bad_wire() { expect_bad_wire_named 10; }

"$3"
