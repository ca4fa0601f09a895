# shellcheck shell=bash
# What the examples' tests share. A script that sources it has the arguments ORIEL EXAMPLE BEHAVIOUR.
set -euo pipefail
export LC_ALL=C

oriel=$(realpath "$1")
example=$(realpath "$2")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# run WIRE RANKS ARGUMENT...
run() {
  "$oriel" run --wire "$1" -n "$2" -- "$example" "${@:3}"
}

# expect_usage ARGUMENT...: a job of three fails, prints the usage once, and prints no result.
expect_usage() {
  local status=0
  run auto 3 "$@" >output 2>errors || status=$?
  cat errors
  test "$status" -eq 1
  test "$(grep -c '^usage: ' errors)" -eq 1
  test ! -s output
}

# expect_bad_wire_named ARGUMENT...: the example passes on what Oriel has to say, and fails.
expect_bad_wire_named() {
  local status=0
  ORIEL_WIRE=carrier_pigeon "$example" "$@" >output 2>errors || status=$?
  cat errors
  test "$status" -eq 1
  grep -q "^$(basename "$example"): .*carrier_pigeon" errors
  test ! -s output
}
