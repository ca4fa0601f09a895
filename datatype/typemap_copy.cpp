// Copies the bytes that a typemap covers.
#include <cstring>

#include "datatype/typemap.hpp"

namespace oriel::datatype {
namespace {

/// Blocks of one size, to be copied from one row to another.
struct RowCopy {
  std::byte* to;
  std::uint64_t to_stride;
  const std::byte* from;
  std::uint64_t from_stride;
  std::uint64_t count;

  template <class Copy>
  void each(Copy copy) const {
    for (std::uint64_t block = 0; block < count; ++block) {
      copy(to + block * to_stride, from + block * from_stride);
    }
  }

  /// Takes sizes from `width` to just short of twice that, in at most two moves that may overlap.
  template <std::size_t width>
  void in_moves_of(std::uint64_t size) const {
    const auto move = [](std::byte* target, const std::byte* source) {
      std::byte held[width];
      std::memcpy(held, source, width);
      std::memcpy(target, held, width);
    };
    if (size == width) return each(move);
    each([move, rest = size - width](std::byte* target, const std::byte* source) {
      move(target, source);
      move(target + rest, source + rest);
    });
  }
};

/// A call to `memmove` would cost several times what a small block does.
[[gnu::always_inline]] inline void copy_blocks(const RowCopy row, std::uint64_t size) {
  if (size >= 128) {
    return row.each([size](std::byte* to, const std::byte* from) { std::memmove(to, from, size); });
  }
  if (size >= 64) return row.in_moves_of<64>(size);
  if (size >= 32) return row.in_moves_of<32>(size);
  if (size >= 16) return row.in_moves_of<16>(size);
  if (size >= 8) return row.in_moves_of<8>(size);
  if (size >= 4) return row.in_moves_of<4>(size);
  if (size >= 2) return row.in_moves_of<2>(size);
  row.in_moves_of<1>(size);
}

void gather_next(Typemap::Cursor& cursor, const std::byte* memory, MutableBytes packed) {
  while (!packed.empty()) {
    const Row row = cursor.next(packed.size());
    copy_blocks({packed.data(), row.size, memory + row.offset, row.stride, row.count}, row.size);
    packed = packed.subspan(row.count * row.size);
  }
}

void scatter_next(Typemap::Cursor& cursor, std::byte* memory, Bytes packed) {
  while (!packed.empty()) {
    const Row row = cursor.next(packed.size());
    copy_blocks({memory + row.offset, row.stride, packed.data(), row.size, row.count}, row.size);
    packed = packed.subspan(row.count * row.size);
  }
}

/// Fills one row of the destination, and advances `source` past what it copied.
void fill_row(std::byte* to, Row row, const std::byte* from, Typemap::Cursor& source) {
  while (row.count != 0) {
    const std::uint64_t blocks = source.whole_blocks(row.size, row.count);
    if (blocks == 0) {
      gather_next(source, from, {to + row.offset, row.size});
    } else {
      const Row like = source.next(blocks * row.size);
      copy_blocks({to + row.offset, row.stride, from + like.offset, like.stride, blocks}, row.size);
    }
    const std::uint64_t filled = std::max<std::uint64_t>(blocks, 1);
    row.offset += filled * row.stride;
    row.count -= filled;
  }
}

}  // namespace

void Typemap::gather(const std::byte* memory, std::uint64_t position,
                     MutableBytes packed) const noexcept {
  assert(position <= size_ && packed.size() <= size_ - position);
  if (packed.empty()) return;
  Cursor cursor(*this, position);
  gather_next(cursor, memory, packed);
}

void Typemap::scatter(std::byte* memory, std::uint64_t position, Bytes packed) const noexcept {
  assert(position <= size_ && packed.size() <= size_ - position);
  if (packed.empty()) return;
  Cursor cursor(*this, position);
  scatter_next(cursor, memory, packed);
}

void copy_between(std::byte* to, const Typemap* to_typemap, const std::byte* from,
                  const Typemap* from_typemap, std::uint64_t size) noexcept {
  if (size == 0) return;
  if (to_typemap == nullptr && from_typemap == nullptr) {
    std::memmove(to, from, size);
    return;
  }
  if (to_typemap == nullptr) return from_typemap->gather(from, 0, {to, size});
  if (from_typemap == nullptr) return to_typemap->scatter(to, 0, {from, size});

  assert(size <= to_typemap->size() && size <= from_typemap->size());
  Typemap::Cursor destination(*to_typemap, 0);
  Typemap::Cursor source(*from_typemap, 0);
  while (size != 0) {
    const Row row = destination.next(size);
    fill_row(to, row, from, source);
    size -= row.count * row.size;
  }
}

}  // namespace oriel::datatype
