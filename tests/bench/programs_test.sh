#!/bin/bash
# Checks the benchmark programs and scripts/compare, but never a time.
# Usage: programs_test.sh BUILD BEHAVIOUR
set -euo pipefail

build=$1
here=$(dirname -- "$(realpath -- "$0")")
scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
output=$scratch/output

# Stepping through one more put of a loop always takes the same instructions.
instructions_are_counted_repeatably() {
  for run in first second; do
    "$build/cli/oriel" run -n 2 -- "$build/bench/programs/instructions" | tee "$scratch/$run"
  done
  awk 'NF != 2 || $2 <= 0 { bad = 1 } END { exit bad || NR != 10 }' "$scratch/first"
  diff <(grep next_put "$scratch/first") <(grep next_put "$scratch/second")
}

growth_has_a_row_for_peers() {
  "$build/cli/oriel" run -n 11 -- "$build/bench/programs/growth" | tee "$output"
  grep -qE '^peers +1( +[0-9.]+){5}$' "$output"
}

# Each flow gets through, alone and beside the other, with delay and loss.
paths_runs_oriel_beside_tcp() {
  [[ $EUID == 0 && -w /dev/net/tun ]] || exit 77
  ORIEL_BUILD_DIR=$build "$here/../../scripts/paths" 1ms-loss --seconds 1 | tee "$output"
  awk '$1 == "1ms-loss" && $2 > 0 && $3 > 0 && $5 > 0 && $6 > 0 { ok = 1 } END { exit !ok }' "$output"
}

compare_plots_three_contenders() {
  local launch
  printf -v launch '%q ' "$here/../interop/mpi/launch" mpich 2
  ORIEL_BUILD_DIR=$build "$here/../../scripts/compare" --mpicxx mpicxx.mpich --mpirun "$launch" \
    --name "MPICH's" --layer mpich --rounds 1 --plot "$scratch/plot.svg" \
    --launch "$(printf '%q' "$build/cli/oriel") run -n 2 --" | tee "$output"
  test "$(grep -cE '^[a-zA-Z_]+@[0-9]+( +[0-9.e+-]+){4}$' "$output")" -eq 32
  test "$(grep -c '>MPICH.*s<' "$scratch/plot.svg")" -eq 4
}

"$2"
