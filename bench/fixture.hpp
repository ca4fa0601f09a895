// The two ranks of a benchmark, and the buffers and windows that they work on.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <cstdio>
#include <memory>
#include <oriel/oriel.hpp>
#include <utility>

#include "bench/workload.hpp"

namespace oriel::bench {

struct Fixture {
  /// Collective. `word_bytes` is the size of the window of words, at most `largest_transfer`.
  Fixture(Group& group, Flavour window_flavour, std::size_t word_bytes);

  [[nodiscard]] bool is_origin() const noexcept { return world.rank() == origin; }

  /// Prints on the origin alone, and at once, so that progress shows through a pipe too.
  template <class... Arguments>
  void print(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    if (!is_origin()) return;
    fmt::print(format, std::forward<Arguments>(arguments)...);
    std::fflush(stdout);
  }

  Group& world;
  Flavour flavour;
  std::unique_ptr<Pages> buffers = std::make_unique<Pages>();
  std::unique_ptr<Pages> exposed = std::make_unique<Pages>();  ///< Behind created windows.
  Window<Word> words;
  Window<double> doubles;
};

}  // namespace oriel::bench
