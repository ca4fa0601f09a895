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
    --name "MPICH's" --layer mpich --rounds 1 --sample-ms 2 --plot "$scratch/plot.svg" \
    --launch "$(printf '%q' "$build/cli/oriel") run -n 2 --" | tee "$output"
  test "$(grep -cE '^[a-zA-Z_]+@[0-9]+( +[0-9.e+-]+){4}$' "$output")" -eq 32
  test "$(grep -c '>MPICH.*s<' "$scratch/plot.svg")" -eq 4
}

# compare_interfaces ARGUMENT...
compare_interfaces() {
  ORIEL_BUILD_DIR=$build "$here/../../scripts/compare" --rounds 1 --sample-ms 1 --wire memif \
    --launch "$(printf '%q' "$build/cli/oriel") run -n 2 --" --interfaces "$@" | tee "$output"
}

compare_rates_each_interface() {
  compare_interfaces c pinned dataplane service --only put_flush barrier
  grep -qE '^put_flush_us( +[0-9.e+-]+){9}$' "$output"
  grep -qE '^barrier_us( +[0-9.e+]+){4} +-( +[0-9.]+){3} +-$' "$output"
  test "$(grep -c 'worst row' "$output")" -eq 4
}

compare_summarises_its_rows() {
  compare_interfaces c --only put_flush deep_match barrier
  awk 'function is_near(printed, exact) { return (printed - exact) ^ 2 < (0.006 + exact / 500) ^ 2 }
    $1 ~ /_us$/ { ratio = $2 / $3; all += log(ratio); if (!rows++ || ratio < least) least = ratio }
    $1 == "deep_match_us" { hard = log(ratio) }
    /mean of all 3$/ { right += is_near($1, exp(all / 3)) }
    /mean without deep_match_us$/ { right += is_near($1, exp((all - hard) / 2)) }
    /worst row/ { right += is_near($1, least) }
    END { exit right != 3 }' "$output"
}

# The MPI library here is a script, whose first two figures are followed by a crash.
compare_leaves_out_what_crashes_the_library() {
  cat >"$scratch/mpirun" <<'END'
for word; do
  case $word in
    fetch_add_flush_us) exit 139 ;;
    *_us) echo "$word 1" ;;
  esac
done
END
  ORIEL_BUILD_DIR=$build "$here/../../scripts/compare" --mpicxx true --mpirun "sh '$scratch/mpirun'" \
    --launch "$(printf '%q' "$build/cli/oriel") run -n 2 --" --wire memif --rounds 2 --sample-ms 1 \
    --only flush_us barrier 2>&1 | tee "$output"
  test "$(grep -c 'failed on fetch_add_flush_us' "$output")" -eq 1
  grep -qE '^fetch_add_flush_us +[0-9.e+]+ +- +-$' "$output"
  grep -qE '^barrier_us +[0-9.e+]+ +1 +[0-9.]+$' "$output"
  grep -q 'mean of all 3$' "$output"
}

# One figure for each kind of call that the sweep of sizes above does not make.
mpi_program_runs_the_chosen_figures() {
  local names=(fetch_add_flush_us compare_swap_us tile_get_us column_round_trip_us fence_put_us
    post_start_put_us broadcast_1MiB_us allgather_64KiB_us)
  local name arguments=(--plain --scale 0.01 --sample-ms 1)
  for name in "${names[@]}"; do arguments+=(--only "$name"); done
  "$here/../interop/mpi/launch" mpich 2 "$build/bench/programs/mpi_peer" "${arguments[@]}" | tee "$output"
  awk '$2 > 0 { print $1 }' "$output" | diff - <(printf '%s\n' "${names[@]}")
}

"$2"
