#!/bin/sh
# Runs every benchmark once. Google Benchmark exits with 0 after SkipWithError, so this reads its
# report.
set -eu

report=$("$1" --benchmark_min_time=0 --benchmark_color=false)
printf '%s\n' "$report"
case $report in *'ERROR OCCURRED'*) exit 1 ;; esac
for suite in pools drivers matching reductions layouts transport windows; do
  printf '%s\n' "$report" | grep -q "^$suite/"
done
