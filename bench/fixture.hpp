// The two ranks of a benchmark, and the buffers and windows that they work on.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <oriel/oriel.hpp>
#include <utility>

namespace oriel::bench {

using Word = std::uint64_t;

inline constexpr Rank origin = 0;
inline constexpr Rank target = 1;

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;
inline constexpr std::size_t largest_transfer = 4 * mebibyte;

/// Whose memory a window is: Oriel's, or the program's own.
enum class Flavour { allocated, created };

/// Memory for each element type, starting on a page so that no run gains by its alignment.
struct Pages {
  alignas(4096) std::array<Word, largest_transfer / sizeof(Word)> words{};
  alignas(4096) std::array<double, 8192> doubles{};
};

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
