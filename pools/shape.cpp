#include "pools/shape.hpp"

#include <cstring>
#include <utility>

namespace oriel::pools {
namespace {

constexpr std::uint64_t most_bytes = std::uint64_t{1} << 63;

/// Both say whether the result is within `most_bytes`.
bool add_to(std::uint64_t& total, std::uint64_t more) {
  return !__builtin_add_overflow(total, more, &total) && total <= most_bytes;
}
bool multiply(std::uint64_t& total, std::uint64_t factor) {
  return !__builtin_mul_overflow(total, factor, &total) && total <= most_bytes;
}

struct Measures {
  std::uint64_t size = 0;
  std::uint64_t extent = 0;
};

/// Once this has passed, no sum or product of a shape's parts overflows.
std::optional<Measures> measure(std::span<const Run> runs, std::span<const Repeat> repeats) {
  Measures measures;
  for (const Run& run : runs) {
    std::uint64_t end = run.offset;
    if (!add_to(end, run.size) || !add_to(measures.size, run.size)) return std::nullopt;
    measures.extent = std::max(measures.extent, end);
  }
  for (const Repeat& repeat : repeats) {
    std::uint64_t last_copy = repeat.count - 1;
    if (!multiply(measures.size, repeat.count) || !multiply(last_copy, repeat.stride) ||
        !add_to(measures.extent, last_copy)) {
      return std::nullopt;
    }
  }
  return measures;
}

void join_adjacent(std::vector<Run>& runs) {
  std::size_t kept = 0;
  for (const Run& run : runs) {
    if (kept != 0 && runs[kept - 1].offset + runs[kept - 1].size == run.offset) {
      runs[kept - 1].size += run.size;
    } else {
      runs[kept++] = run;
    }
  }
  runs.resize(kept);
}

/// A repeat that only carries on a lone run, or the repeat within it, becomes part of that.
void fold_adjoining(std::span<Run> runs, std::vector<Repeat>& repeats) {
  std::size_t kept = 0;
  for (const Repeat& repeat : repeats) {
    if (repeat.count == 1) continue;
    if (kept == 0 && runs.size() == 1 && repeat.stride == runs[0].size) {
      runs[0].size *= repeat.count;
    } else if (kept != 0 && repeat.stride == repeats[kept - 1].count * repeats[kept - 1].stride) {
      repeats[kept - 1].count *= repeat.count;
    } else {
      repeats[kept++] = repeat;
    }
  }
  repeats.resize(kept);
}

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

void gather_next(Shape::Cursor& cursor, const std::byte* memory, MutableBytes packed) {
  while (!packed.empty()) {
    const Row row = cursor.next(packed.size());
    copy_blocks({packed.data(), row.size, memory + row.offset, row.stride, row.count}, row.size);
    packed = packed.subspan(row.count * row.size);
  }
}

void scatter_next(Shape::Cursor& cursor, std::byte* memory, Bytes packed) {
  while (!packed.empty()) {
    const Row row = cursor.next(packed.size());
    copy_blocks({memory + row.offset, row.stride, packed.data(), row.size, row.count}, row.size);
    packed = packed.subspan(row.count * row.size);
  }
}

/// Fills one row of the destination from wherever the source has got to.
void fill_row(std::byte* to, Row row, const std::byte* from, Shape::Cursor& source) {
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

std::optional<Shape> Shape::make(std::vector<Run> runs, std::vector<Repeat> repeats) {
  std::erase_if(runs, [](const Run& run) { return run.size == 0; });
  if (runs.empty() || std::ranges::count(repeats, 0U, &Repeat::count) != 0) {
    runs.clear();
    repeats.clear();
  }
  const std::optional<Measures> measures = measure(runs, repeats);
  if (!measures) return std::nullopt;
  join_adjacent(runs);
  fold_adjoining(runs, repeats);
  if (runs.size() > most_runs || repeats.size() > most_repeats) return std::nullopt;

  Shape shape;
  shape.size_ = measures->size;
  shape.extent_ = measures->extent;
  shape.entries_.reserve(1 + runs.size() + repeats.size());
  shape.ends_.reserve(runs.size());
  shape.entries_.push_back({runs.size(), repeats.size()});
  std::uint64_t covered = 0;
  for (const Run& run : runs) {
    shape.entries_.push_back({run.offset, run.size});
    shape.ends_.push_back(covered += run.size);
    shape.boundaries_ |= run.offset | run.size;
  }
  for (const Repeat& repeat : repeats) {
    shape.entries_.push_back({repeat.count, repeat.stride});
    shape.boundaries_ |= repeat.stride;
  }
  return shape;
}

std::optional<Shape> Shape::parse(Bytes description) {
  const Entry* const counts = take<Entry>(description);
  if (counts == nullptr) return std::nullopt;
  const std::uint64_t runs = counts->first;
  const std::uint64_t repeats = counts->second;
  if (runs > most_runs || repeats > most_repeats) return std::nullopt;
  if (description.size() != (runs + repeats) * sizeof(Entry)) return std::nullopt;
  const std::span<const Entry> entries(counts + 1, runs + repeats);
  return make(runs_in(entries.first(runs)), repeats_in(entries.last(repeats)));
}

std::optional<Shape> Shape::repeated(Repeat outermost) const {
  const auto entries = std::span(entries_).subspan(1);
  std::vector<Repeat> repeats = repeats_in(entries.subspan(ends_.size()));
  repeats.push_back(outermost);
  return make(runs_in(entries.first(ends_.size())), std::move(repeats));
}

std::vector<Run> Shape::runs_in(std::span<const Entry> entries) {
  std::vector<Run> runs;
  runs.reserve(entries.size());
  for (const Entry& entry : entries) runs.push_back({entry.first, entry.second});
  return runs;
}

std::vector<Repeat> Shape::repeats_in(std::span<const Entry> entries) {
  std::vector<Repeat> repeats;
  repeats.reserve(entries.size());
  for (const Entry& entry : entries) repeats.push_back({entry.first, entry.second});
  return repeats;
}

void Shape::gather(const std::byte* memory, std::uint64_t position,
                   MutableBytes packed) const noexcept {
  assert(position <= size_ && packed.size() <= size_ - position);
  if (packed.empty()) return;
  Cursor cursor(*this, position);
  gather_next(cursor, memory, packed);
}

void Shape::scatter(std::byte* memory, std::uint64_t position, Bytes packed) const noexcept {
  assert(position <= size_ && packed.size() <= size_ - position);
  if (packed.empty()) return;
  Cursor cursor(*this, position);
  scatter_next(cursor, memory, packed);
}

void copy_between(std::byte* to, const Shape* to_shape, const std::byte* from,
                  const Shape* from_shape, std::uint64_t size) noexcept {
  if (size == 0) return;
  if (to_shape == nullptr && from_shape == nullptr) {
    std::memmove(to, from, size);
    return;
  }
  if (to_shape == nullptr) return from_shape->gather(from, 0, {to, size});
  if (from_shape == nullptr) return to_shape->scatter(to, 0, {from, size});

  assert(size <= to_shape->size() && size <= from_shape->size());
  Shape::Cursor destination(*to_shape, 0);
  Shape::Cursor source(*from_shape, 0);
  while (size != 0) {
    const Row row = destination.next(size);
    fill_row(to, row, from, source);
    size -= row.count * row.size;
  }
}

}  // namespace oriel::pools
