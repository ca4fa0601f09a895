#!/bin/bash
# Checks one behaviour of word_count. Usage: word_count_test.sh ORIEL WORD_COUNT BEHAVIOUR
set -euo pipefail
export LC_ALL=C

launcher=("$(realpath "$1")" run --wire memif)
word_count=$(realpath "$2")
licences=(/usr/share/common-licenses/*)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

skip() {
  echo "$1"
  exit 77
}

# count RANKS ARGUMENT...
count() {
  "${launcher[@]}" -n "$1" -- "$word_count" "${@:2}"
}

# What `--top 0` must print for ASCII files, worked out by other tools.
serial_count() {
  awk 1 "$@" | tr -cs '[:alnum:]' '\n' | tr '[:upper:]' '[:lower:]' | grep . | sort >words
  echo "$(wc -l <words) words, $(uniq words | wc -l) distinct"
  uniq -c words | sort -k1,1nr -k2,2
}

# expect_serial_count RANKS FILE...
expect_serial_count() {
  serial_count "${@:2}" >expected
  count "$1" --top 0 "${@:2}" | diff expected -
}

# expect_failure MESSAGE ARGUMENT...: the job fails, says so once, and prints no counts.
expect_failure() {
  local status=0
  count 3 "${@:2}" >output 2>errors || status=$?
  cat errors
  test "$status" -eq 1
  test "$(grep -cF "$1" errors)" -eq 1
  test ! -s output
}

expect_serial_count_of_licences() {
  test -f "${licences[0]}" || skip 'This system has no /usr/share/common-licenses.'
  expect_serial_count "$1" "${licences[@]}"
}

matches_serial_count_on_one_rank() { expect_serial_count_of_licences 1; }
matches_serial_count_on_three_ranks() { expect_serial_count_of_licences 3; }
matches_serial_count_on_four_ranks() { expect_serial_count_of_licences 4; }

matches_serial_count_despite_faults() {
  launcher+=(--faults 'drop=0.1,duplicate=0.1,reorder=0.1,corrupt=0.1,seed=1')
  expect_serial_count_of_licences 3
}

counts_one_big_file_of_many_words() {
  awk 'BEGIN { for (i = 0; i < 1500000; i++) printf "w%d ", i * i % 200003 }' >big
  expect_serial_count 4 big
}

prints_only_the_commonest() {
  echo 'm l k j i h g f e d c b a z z' >letters
  serial_count letters >all
  count 3 letters | diff <(head -n 11 all) -
  count 3 --top 2 letters | diff <(head -n 3 all) -
  count 3 --top 99 letters | diff all -
}

reads_files_as_editors_save_them() {
  printf '\xef\xbb\xbfOne two\r\nthree\r\n' >windows
  printf 'three two' >'no final newline'
  touch empty
  printf 'three' >short
  count 4 windows 'no final newline' empty short | diff - <(
    echo '6 words, 3 distinct'
    printf '%7d %s\n' 3 three 2 two 1 one
  )
}

keeps_letters_of_any_script_in_words() {
  local left=$'\xe2\x80\x9c' right=$'\xe2\x80\x9d' dash=$'\xe2\x80\x94' decomposed=$'nai\xcc\x88ve'
  echo "${left}Café${right}${dash}CAFÉ, café… Мир${dash}мир «हिन्दी» $decomposed zoo" >scripts
  count 4 scripts | diff - <(
    echo '8 words, 5 distinct'
    printf '%7d %s\n' 3 café 2 мир 1 "$decomposed" 1 zoo 1 हिन्दी
  )
}

tells_long_words_and_prefixes_apart() {
  local long word=
  long=$(head -c 100000 /dev/zero | tr '\0' x)
  echo "${long}a ${long}b $long ${long}a $long ${long}a" >long
  for _ in {1..300}; do
    word+=x
    echo "$word"
  done >prefixes
  expect_serial_count 3 long prefixes prefixes
}

counts_nothing_in_an_empty_file() {
  touch empty
  count 3 empty | diff - <(echo '0 words, 0 distinct')
}

warns_of_bytes_that_are_not_utf8() {
  printf 'one\xa9one \xff one\0one \xe2\x80' >legacy
  count 3 legacy 2>errors | diff - <(printf '4 words, 1 distinct\n%7d one\n' 4)
  test "$(grep -c 'legacy: warning: .* not UTF-8' errors)" -eq 1
}

names_a_missing_file() {
  echo word >present
  expect_failure 'word_count: absent: No such file or directory' present absent
}

names_a_directory() {
  mkdir folder
  expect_failure 'word_count: folder: Is a directory' folder
}

names_an_unreadable_file() {
  echo word >closed
  chmod 000 closed
  if test -r closed; then
    # Root reads any file, unless it runs without the capabilities for that.
    local restricted=(setpriv --bounding-set '-dac_override,-dac_read_search')
    "${restricted[@]}" test ! -r closed -a -x "$word_count" || skip 'Root cannot be restricted here.'
    launcher=("${restricted[@]}" "${launcher[@]}")
  fi
  expect_failure 'word_count: closed: Permission denied' closed
}

prints_usage_for_bad_arguments() {
  echo word >present
  expect_failure 'usage: word_count'
  expect_failure 'usage: word_count' present --top
  expect_failure 'usage: word_count' --top -1 present
  expect_failure 'usage: word_count' --top 3x present
  expect_failure 'usage: word_count' --unknown present
}

"$3"
