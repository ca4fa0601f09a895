#!/bin/bash
# Checks one behaviour of the tour. Usage: tour_test.sh ORIEL TOUR BEHAVIOUR
set -euo pipefail

oriel=$(realpath "$1")
tour=$(realpath "$2")

prints_visits_of_three_ranks() {
  "$oriel" run -n 3 --wire memif -- "$tour" | diff - <(echo '3 visits, message from 1')
}

runs_alone() {
  "$tour" | diff - /dev/null
}

"$3"
