// The two ranks of a benchmark, and the buffers and windows that they work on.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <oriel/oriel.hpp>
#include <span>
#include <utility>

#include "bench/workload.hpp"

namespace oriel::bench {

struct Fixture {
  /// Collective. `word_bytes` is the size of the window of words, at most `largest_transfer`.
  Fixture(Group& group, Flavour window_flavour, std::size_t word_bytes)
      : world(group),
        flavour(window_flavour),
        words(make_window(std::span(exposed->words).first(word_bytes / sizeof(Word)))),
        doubles(make_window<double>(exposed->doubles)) {}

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

 private:
  template <class T>
  Window<T> make_window(std::span<T> memory) {
    auto window = flavour == Flavour::created ? Window<T>::create(world, memory)
                                              : Window<T>::allocate(world, memory.size());
    std::ranges::fill(window.local(), T{});  // takes the page faults before the clock runs
    world.barrier();
    return window;
  }
};

}  // namespace oriel::bench
