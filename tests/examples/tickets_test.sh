#!/bin/bash
# Checks one behaviour of the C example. Usage: tickets_test.sh ORIEL TICKETS BEHAVIOUR
# shellcheck source=tests/examples/jobs.sh
source "$(dirname -- "$0")/jobs.sh"

# expect_tickets WIRE RANKS
expect_tickets() {
  run "$1" "$2" | diff - <(echo "$2 ranks drew tickets 0 to $(($2 - 1))")
}

draws_each_ticket_on_shm() {
  expect_tickets auto 2
  expect_tickets auto 5
}

draws_each_ticket_on_memif() { expect_tickets memif 3; }

runs_alone() { "$example" | diff - <(echo '1 ranks drew tickets 0 to 0'); }

# shellcheck disable=SC2119 # this example takes no arguments
names_a_bad_wire() { expect_bad_wire_named; }

"$3"
