// The runs of words that threads move through windows, round by round.
#pragma once

#include <numeric>
#include <vector>

#include "tests/threads/threads.hpp"

namespace oriel::test::runs {

using Words = std::vector<Word>;

inline constexpr Word rounds = 6;
/// Too long to be copied into frames as it is issued.
inline constexpr std::size_t long_run = eager_limit / sizeof(Word) + 77;

inline Words run_of(std::size_t length, Word first) {
  Words words(length);
  std::iota(words.begin(), words.end(), first);
  return words;
}

inline std::size_t length_in(Word round) { return round % 3 == 2 ? long_run : 1 + round; }

}  // namespace oriel::test::runs
