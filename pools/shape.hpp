// The description behind `oriel::Layout`, and ways to walk it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pools/basics.hpp"

namespace oriel::pools {

/// A stretch of bytes, from the start of a layout.
struct Run {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// Everything before it, `count` times, each `stride` bytes after the last.
struct Repeat {
  std::uint64_t count = 0;
  std::uint64_t stride = 0;
};

/// A list of runs, repeated at up to `most_repeats` levels. Immutable.
class Shape {
 public:
  static constexpr std::size_t most_runs = std::size_t{1} << 22;
  static constexpr std::size_t most_repeats = 8;
  /// No description is longer.
  static constexpr std::size_t longest_description = 16 * (1 + most_runs + most_repeats);

  /// Nothing if it is past a limit, or its size or extent passes 2^63. Empty runs are dropped and
  /// adjacent ones joined.
  static std::optional<Shape> make(std::vector<Run> runs, std::vector<Repeat> repeats);
  /// Reads what `description` gave, as it comes from the wire. Nothing if it is malformed.
  static std::optional<Shape> parse(Bytes description);

  /// The bytes that it covers.
  [[nodiscard]] std::uint64_t size() const noexcept;
  /// One past its last byte.
  [[nodiscard]] std::uint64_t extent() const noexcept;
  /// Whether no run would cut an element of `size` bytes, a power of two.
  [[nodiscard]] bool keeps_whole(std::size_t size) const noexcept;
  /// Its wire form, which lasts as long as it does.
  [[nodiscard]] Bytes description() const noexcept;

  /// Calls `visit(offset, position, size)` for each stretch of the `size` covered bytes from
  /// `position` on, in order. `position` counts covered bytes, as they would lie if packed.
  template <class Visit>
  void walk(std::uint64_t position, std::uint64_t size, Visit visit) const;

  /// Fills `packed` with the covered bytes of `memory`, from `position` on.
  void gather(const std::byte* memory, std::uint64_t position, MutableBytes packed) const noexcept;
  /// The reverse.
  void scatter(std::byte* memory, std::uint64_t position, Bytes packed) const noexcept;
};

/// Copies `size` covered bytes with no buffer between. A null shape is contiguous.
void copy_between(std::byte* to, const Shape* to_shape, const std::byte* from,
                  const Shape* from_shape, std::uint64_t size) noexcept;

}  // namespace oriel::pools
