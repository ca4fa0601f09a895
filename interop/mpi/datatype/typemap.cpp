#include "interop/mpi/datatype/typemap.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "interop/mpi/host/errors.hpp"

namespace oriel::mpi {
namespace {

constexpr std::size_t max_blocks = 1 << 22;
constexpr std::size_t max_repeats = 8;
constexpr Offset all_bytes = std::numeric_limits<Offset>::max();

}  // namespace

void Typemap::add(Block block) {
  if (block.length == 0) return;
  size_ += block.length;
  if (!blocks_.empty() && blocks_.back().offset + blocks_.back().length == block.offset) {
    blocks_.back().length += block.length;
  } else if (blocks_.size() < max_blocks) {
    blocks_.push_back(block);
  } else {
    refuse(MPI_ERR_TYPE,
           "the datatype has over 4,194,304 irregular blocks; use it in several calls");
  }
}

void Typemap::shift(Offset distance) noexcept {
  for (Block& block : blocks_) block.offset += distance;
}

void Typemap::repeat(Offset count, Offset stride) {
  Offset total = 0;
  if (__builtin_mul_overflow(size_, count, &total))
    refuse(MPI_ERR_COUNT, "the data has over 2^63 bytes");
  if (total == size_) return;
  if (total == 0) {
    *this = {};
  } else if (is_contiguous() && stride == size_) {
    blocks_.front().length = size_ = total;
  } else if (stride >= 0 && repeats_.size() < max_repeats) {
    repeats_.push_back({count, stride});
    size_ = total;
  } else {
    blocks();
    unroll({count, stride}, all_bytes);
  }
}

void Typemap::unroll(Repeat repeat, Offset max_bytes) {
  const std::vector<Block> once = std::exchange(blocks_, {});
  size_ = 0;
  for (Offset copy = 0; copy < repeat.count && size_ < max_bytes; ++copy) {
    for (const Block& block : once) {
      add({block.offset + copy * repeat.stride, std::min(block.length, max_bytes - size_)});
    }
  }
}

const std::vector<Typemap::Block>& Typemap::blocks() {
  for (const Repeat& repeat : std::exchange(repeats_, {})) unroll(repeat, all_bytes);
  return blocks_;
}

void Typemap::append(Typemap other) {
  if (size_ == 0) {
    *this = std::move(other);
  } else if (other.size_ != 0) {
    blocks();
    for (const Block& block : other.blocks()) add(block);
  }
}

void Typemap::truncate(Offset bytes) {
  if (repeats_.empty()) repeats_.push_back({1, 0});
  for (const Repeat& repeat : std::exchange(repeats_, {})) unroll(repeat, bytes);
}

Offset Typemap::lowest() const noexcept {
  return blocks_.empty() ? 0 : std::ranges::min(blocks_, {}, &Block::offset).offset;
}

bool Typemap::is_on_grid(Offset size) const noexcept {
  return std::ranges::all_of(
             blocks_,
             [&](Block block) { return (block.offset - blocks_.front().offset) % size == 0; }) &&
         std::ranges::all_of(repeats_, [&](Repeat repeat) { return repeat.stride % size == 0; });
}

OwnedLayout Typemap::layout() const {
  if (is_contiguous()) return nullptr;
  std::vector<oriel_block> from_lowest;
  from_lowest.reserve(blocks_.size());
  for (const Offset start = lowest(); const Block& block : blocks_) {
    from_lowest.push_back(
        {static_cast<std::size_t>(block.offset - start), static_cast<std::size_t>(block.length)});
  }
  oriel_layout* made = nullptr;
  check(oriel_layout_indexed(from_lowest.data(), from_lowest.size(), &made));
  OwnedLayout layout(made);
  for (const Repeat& repeat : repeats_) {
    check(oriel_layout_repeated(layout.get(), repeat.count, repeat.stride, &made));
    layout.reset(made);
  }
  return layout;
}

}  // namespace oriel::mpi
