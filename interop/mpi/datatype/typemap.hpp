// A datatype's bytes, in the order of its type map.
#pragma once

#include <oriel/oriel.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace oriel::mpi {

using Offset = std::int64_t;

struct FreeLayout {
  void operator()(oriel_layout* layout) const noexcept { oriel_layout_free(layout); }
};
using OwnedLayout = std::unique_ptr<oriel_layout, FreeLayout>;

/// Blocks and then levels of repetition, as in a layout, except that offsets may be negative. A
/// repetition that a layout cannot express is unrolled into blocks. Past a layout's limits it
/// throws `MPI_ERR_TYPE`.
class Typemap {
 public:
  struct Block {
    Offset offset;
    Offset length;
  };

  Typemap() = default;
  explicit Typemap(Block block) { add(block); }

  void shift(Offset distance) noexcept;
  void repeat(Offset count, Offset stride);
  void append(Typemap other);
  /// Keeps the first `bytes`.
  void truncate(Offset bytes);
  /// Unrolls every repetition.
  const std::vector<Block>& blocks();

  [[nodiscard]] Offset size() const noexcept { return size_; }
  [[nodiscard]] Offset lowest() const noexcept;
  [[nodiscard]] bool is_contiguous() const noexcept {
    return blocks_.size() <= 1 && repeats_.empty();
  }
  /// Whether all its blocks lie multiples of `size` apart.
  [[nodiscard]] bool is_on_grid(Offset size) const noexcept;
  /// With offsets relative to `lowest`. Null if it is contiguous.
  [[nodiscard]] OwnedLayout layout() const;

 private:
  struct Repeat {
    Offset count;
    Offset stride;
  };

  void add(Block block);
  void unroll(Repeat repeat, Offset max_bytes);

  std::vector<Block> blocks_;
  std::vector<Repeat> repeats_;  // innermost first
  Offset size_ = 0;
};

}  // namespace oriel::mpi
