#!/bin/bash
# Checks one behaviour of the auction. Usage: auction_test.sh ORIEL AUCTION BEHAVIOUR
# shellcheck source=tests/examples/jobs.sh
source "$(dirname -- "$0")/jobs.sh"

readonly ranks=4 kills=5 lots=3000

# recover WIRE SEED INTERVAL [WRAPPER...]
recover() {
  "$oriel" run --wire "$1" -n "$ranks" --recover --recovery-dir . -- \
    "${@:4}" "$example" "$lots" "$3" "$kills" "$2" >output 2>errors
}

# Ten jobs of twenty kills each, with and without checkpoints.
survive_200_kills() {
  local seed
  for seed in $(seq 10); do
    recover "$1" "$seed" $((seed % 2 * 20 * seed)) || { cat errors && false; }
    test "$(cat output)" = "$lots lots were bought, and the books agree"
    test "$(grep -c 'killed by SIGKILL.*; restart' errors)" -eq $((ranks * kills))
  done
}

# Each life starts with its outcomes wiped out, and with all else as it was.
fail_without_outcomes() {
  local seed
  for seed in 1 2 3; do
    # shellcheck disable=SC2016 # each rank's own shell expands these
    if recover "$1" "$seed" 0 sh -c 'rm -rf "$ORIEL_RECOVERY_DIR/rank-$ORIEL_RANK/events"; exec "$@"' sh; then
      false
    fi
    grep 'the replay diverged at message' errors
  done
}

books_agree_after_200_kills_on_shm() { survive_200_kills shm; }
books_agree_after_200_kills_on_memif() { survive_200_kills memif; }
fails_unless_outcomes_are_replayed_on_shm() { fail_without_outcomes shm; }
fails_unless_outcomes_are_replayed_on_memif() { fail_without_outcomes memif; }

runs_without_recovery() {
  test "$(run auto 3 500 10)" = "500 lots were bought, and the books agree"
}

prints_usage_for_bad_arguments() {
  expect_usage
  expect_usage 10 often
}

"$3"
