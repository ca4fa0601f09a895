#!/bin/bash
# Checks one behaviour of key_value. Usage: key_value_test.sh ORIEL KEY_VALUE BEHAVIOUR
# shellcheck source=tests/examples/jobs.sh
source "$(dirname -- "$0")/jobs.sh"

head -c 32 /dev/urandom >key
export ORIEL_KEY_FILE=key

store() { timeout 60 "$example" ./store.sock "$@"; }

# serve ENTRIES
serve() {
  mkfifo ready
  # Otherwise `timeout` follows a signal with SIGCONT, which can cancel the SIGSTOP that
  # LeakSanitizer waits for as the server exits.
  timeout --foreground 250 "$example" ./store.sock serve "$1" >ready &
  server=$!
  trap 'kill "$server"; wait; rm -rf "$scratch"' EXIT
  read -r _ <ready
}

# refuses WORDS ARGUMENT...
refuses() {
  if store "${@:2}" 2>errors; then return 1; fi
  grep -F "$1" errors
}

keeps_what_clients_at_once_have_set() {
  serve 64
  local client number clients=()
  for client in a b c d; do
    for number in {1..12}; do store set "$client$number" "value of $client, $number"; done &
    clients+=($!)
  done
  for client in "${clients[@]}"; do wait "$client"; done
  for client in a b c d; do
    for number in {1..12}; do test "$(store get "$client$number")" = "value of $client, $number"; done
  done
}

replaces_erases_and_fills_up() {
  serve 3
  store set one 1 && store set 'két' '"2" %s' && store set three ''
  refuses 'the store is full' set four 4
  store set one uno
  test "$(store get one)" = uno
  store erase one
  refuses 'no such key' get one
  refuses 'no such key' erase one
  store set four 4
  test "$(store get four) $(store get 'két') $(store get three)" = '4 "2" %s '
}

names_what_it_refuses() {
  refuses 'cannot reach the server' get one
  serve 3
  refuses 'up to 192' set one "$(printf '%193s' '')"
  refuses 'usage: ' serve 0
  refuses 'usage: ' get
  head -c 32 /dev/urandom >other
  ORIEL_KEY_FILE=other refuses 'another key' get one
}

"$3"
