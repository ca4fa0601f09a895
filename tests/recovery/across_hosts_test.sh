#!/bin/bash
# The auction runs in one network namespace, and its logger in another, on af_packet.
# Usage: across_hosts_test.sh ORIEL AUCTION
set -euo pipefail
oriel=$(realpath "$1") auction=$(realpath "$2")

if [[ ${3:-} != inside ]]; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  head -c 32 /dev/urandom >"$scratch/key"
  mkdir "$scratch/events"
  "$(dirname -- "$0")/../support/in_namespaces" "$oriel" 2 af_packet:wire0 1500 1500 \
    "$0" "$oriel" "$auction" inside "$scratch"
  exit
fi

cd "$4"
if ((ORIEL_RANK == 0)); then
  "$oriel" logger --listen 198.18.0.1:7000 --key-file key --directory events &
  for _ in $(seq 1000); do [[ -e over ]] || sleep 0.1; done
  kill $!
  wait $!
  test -z "$(ls events)"
else
  trap 'touch over' EXIT
  "$oriel" run -n 3 --wire shm --recover --logger 198.18.0.1:7000 --logger-key-file key \
    --logger-wire af_packet:wire0 -- "$auction" 400 50 2 1 | grep 'the books agree$'
fi
