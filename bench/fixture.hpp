// The two ranks of a benchmark, and the buffers and the window that they work on.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "bench/settings.hpp"
#include "bench/workload.hpp"

namespace oriel::bench {

/// Zeroed words that start on a page, so that no run gains by its alignment.
class Pages {
 public:
  explicit Pages(std::size_t bytes) : pages_(bytes / sizeof(Page) + 1), bytes_(bytes) {}

  Words all() { return first(bytes_); }
  Words first(std::size_t bytes) { return {pages_.front().words.data(), bytes / sizeof(Word)}; }

 private:
  struct alignas(4096) Page {
    std::array<Word, 4096 / sizeof(Word)> words;
  };

  std::vector<Page> pages_;
  std::size_t bytes_;
};

/// `Interface` is one of those in `interfaces/`. `interfaces/cpp.hpp` says what they have in
/// common.
template <class Interface>
struct Fixture : Interface {
  /// Collective.
  Fixture(typename Interface::World& ranks, Settings chosen)
      : world(ranks), settings(std::move(chosen)) {
    std::ranges::fill(window.local(), 0);  // takes the page faults before the clock runs
    world.barrier();
  }

  [[nodiscard]] bool is_origin() const noexcept { return world.rank() == origin; }
  [[nodiscard]] int other_rank() const noexcept { return is_origin() ? target : origin; }

  /// `bytes` times the run's scale, in whole words.
  [[nodiscard]] std::size_t scaled(std::size_t bytes) const {
    const double words = settings.scale * static_cast<double>(bytes) / sizeof(Word);
    return std::max<std::size_t>(1, static_cast<std::size_t>(words)) * sizeof(Word);
  }

  typename Interface::World& world;
  Settings settings;
  std::size_t capacity = std::max(largest_transfer, scaled(largest_transfer));
  Pages buffer{capacity};
  Pages second_buffer{capacity};  ///< For work that sends and receives at once.
  Pages exposed{capacity};        ///< Behind a created window.
  typename Interface::Window window =
      Interface::make_window(world, settings.flavour, exposed.all());
};

}  // namespace oriel::bench
