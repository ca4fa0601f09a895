#!/bin/bash
# Captures a job's frames, and reads them back with tshark and the dissector.
# Usage: capture_test.sh ORIEL API_BEHAVIOURS DISSECTOR linked|dataplane memif|WIRE
# Any other wire than memif joins two namespaces, and is encrypted.
set -euo pipefail

oriel=$1 behaviours=$2 dissector=$3 support=$(dirname -- "$0")/../../support
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
wire=$5,capture=$scratch
filter='Messages.*:Atomics.*/allocate:WindowLayouts.*/dynamic'
records=(eager 'request to send' 'clear to send' piece lock granted get-accumulate compare-swap data
  describe put unlocked)

if [[ $5 != memif ]]; then
  filter='Messages.Truncation*:Atomics.CompareSwapStores*/allocate'
  records=(eager 'request to send' 'clear to send' lock granted compare-swap unlocked)
  [[ $4 == linked ]] || export DATAPLANES='0 1'
  "$support/in_namespaces" "$oriel" 2 "$wire" 1500 1500 "$behaviours" --gtest_filter="$filter" >/dev/null
elif [[ $4 == linked ]]; then
  "$oriel" run -n 2 --wire "$wire" -- "$behaviours" --gtest_filter="$filter" >/dev/null
else
  # shellcheck disable=SC2016 # each rank's own shell expands these
  "$support/with_dataplane" DATAPLANE_PROGRESS "$oriel" "$wire" 1 "$oriel" run -n 2 --wire memif -- \
    sh -c '[ "$ORIEL_RANK" = 1 ] || export ORIEL_PROGRESS="$DATAPLANE_PROGRESS"; exec "$@"' rank \
    "$behaviours" --gtest_filter="$filter" >/dev/null
fi

# tshark runs no Lua as root, so there it runs as another user.
cp "$dissector" "$scratch/oriel.lua"
files=("$scratch"/*.pcapng)
chmod -R a+rX "$scratch"
as_user=()
((EUID != 0)) || as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
"${as_user[@]}" env HOME="$scratch" tshark -n -X "lua_script:$scratch/oriel.lua" -r "${files[0]}" -T fields \
  -e _ws.col.Protocol -e _ws.expert.message -e oriel.kind -e oriel.hello.max_payload -e oriel.record \
  -e frame.packet_flags_direction -e ip.src -e oriel.encrypted -Y "udp && !icmp" >"$scratch/frames"

# expect WHAT CONDITION: some frame meets the condition.
expect() {
  awk -F '\t' "$2 {found = 1} END {exit !found}" "$scratch/frames" || { echo "no frame $1" && exit 1; }
}

if awk -F '\t' '$1 != "Oriel" || $2 != ""' "$scratch/frames" | head | grep .; then
  echo "those frames were not understood" && exit 1
fi
# shellcheck disable=SC2016 # these are awk's
{
  if [[ $5 == memif ]]; then
    expect "is a hello with memif's payload size" '$3 == 7 && $4 == 4054'
  else
    expect "is encrypted data" '$3 == 0 && $8 != ""'
    if awk -F '\t' '$7 !~ /^192\.0\.2\./ && $5 != ""' "$scratch/frames" | head | grep .; then
      echo "those records were on the wire in the clear" && exit 1
    fi
  fi
  expect "is an acknowledgement" '$3 == 3 && $5 == ""'
  expect "came in with records" '$6 ~ /1$/ && $5 != ""'
  expect "went out with records" '$6 ~ /2$/ && $5 != ""'
  for record in "${records[@]}"; do
    expect "has the record '$record'" "\$5 ~ /(^|,)$record(,|\$)/"
  done
}
if grep -q unknown "$scratch/frames"; then echo "some records are unknown" && exit 1; fi
