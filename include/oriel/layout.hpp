// Descriptions of memory that is not contiguous.
#pragma once

#include <cstddef>
#include <memory>
#include <oriel/error.hpp>
#include <span>
#include <utility>

namespace oriel {
namespace detail {
struct LayoutState;
}

/// Which parts of an array an operation or a message covers, and in what order. It is immutable,
/// cheap to copy, and needs no `Node`. A call that takes one does not borrow it.
///
/// Counts, offsets and strides are in units of the `T` that each call names. Making one throws
/// `too_large` past 4,194,304 blocks, 8 levels of repetition or 2^63 bytes. Nothing else fails, and
/// no call blocks.
class ORIEL_API Layout {
 public:
  struct Block {
    std::size_t offset = 0;
    std::size_t length = 0;
  };

  // A move copies, so that every `Layout` is a valid one.
  Layout(const Layout&) = default;
  Layout& operator=(const Layout&) = default;

  /// `count` blocks of `length` elements, whose starts are `stride` apart.
  template <class T>
  [[nodiscard]] static Layout strided(std::size_t count, std::size_t length, std::size_t stride) {
    const Block block{0, length};
    return indexed<T>({&block, 1}).template repeated<T>(count, stride);
  }
  /// The blocks, in the order given. It copies them.
  template <class T>
  [[nodiscard]] static Layout indexed(std::span<const Block> blocks) {
    return of_blocks(blocks, sizeof(T));
  }
  /// A new layout: this one `count` times, each `stride` elements after the last.
  template <class T>
  [[nodiscard]] Layout repeated(std::size_t count, std::size_t stride) const {
    return with_repeat(count, stride, sizeof(T));
  }

  /// The bytes that it covers.
  [[nodiscard]] std::size_t size() const noexcept;
  /// The bytes from its origin to the end of its furthest block.
  [[nodiscard]] std::size_t extent() const noexcept;

 private:
  friend struct detail::LayoutState;

  explicit Layout(std::shared_ptr<const detail::LayoutState> state) noexcept
      : state_(std::move(state)) {}
  static Layout of_blocks(std::span<const Block> blocks, std::size_t unit);
  [[nodiscard]] Layout with_repeat(std::size_t count, std::size_t stride, std::size_t unit) const;

  std::shared_ptr<const detail::LayoutState> state_;
};

}  // namespace oriel
