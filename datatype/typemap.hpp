// The typemap behind `oriel::Layout`: which bytes a non-contiguous buffer covers, and in what
// order.
#pragma once

#include <algorithm>
#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/basics.hpp"

namespace oriel::datatype {

/// A contiguous block, at an offset from the start of the layout.
struct Run {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// Repeats the runs and all inner repeats `count` times, `stride` bytes apart, as an MPI hvector
/// does.
struct Repeat {
  std::uint64_t count = 0;
  std::uint64_t stride = 0;
};

/// A list of runs, repeated at up to `most_repeats` levels. Immutable.
class Typemap {
 public:
  static constexpr std::size_t most_runs = std::size_t{1} << 22;
  static constexpr std::size_t most_repeats = 8;
  /// The most bytes that `description` can have.
  static constexpr std::size_t longest_description = 16 * (1 + most_runs + most_repeats);

  /// Nothing if it exceeds a limit, or its size or extent exceeds 2^63. Before the limits apply,
  /// empty runs are dropped, and adjacent runs and contiguous repeats are merged.
  static std::optional<Typemap> make(std::vector<Run> runs, std::vector<Repeat> repeats);
  /// Reads what `description` gave, as it comes from the wire. Nothing if it is malformed.
  static std::optional<Typemap> parse(Bytes description);
  /// This typemap with one more repeat. It fails as `make` does.
  [[nodiscard]] std::optional<Typemap> repeated(Repeat outermost) const;

  /// The bytes that it covers.
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  /// One past its last byte.
  [[nodiscard]] std::uint64_t extent() const noexcept { return extent_; }
  /// Whether no run splits an element of `size` bytes, which is a power of two: every offset, size
  /// and stride is a multiple of it.
  [[nodiscard]] bool keeps_whole(std::size_t size) const noexcept {
    return (boundaries_ & (size - 1)) == 0;
  }
  /// Its wire form, valid as long as the typemap is.
  [[nodiscard]] Bytes description() const noexcept { return std::as_bytes(std::span(entries_)); }

  /// Calls `visit(offset, position, size)` for each contiguous block among the `size` covered bytes
  /// from `position` on, in order. `position` is an offset in the packed data. Here and below,
  /// `position + size` must not exceed `size()`.
  template <class Visit>
  void walk(std::uint64_t position, std::uint64_t size, Visit visit) const;

  /// Fills `packed` with the covered bytes of `memory`, from `position` on.
  void gather(const std::byte* memory, std::uint64_t position, MutableBytes packed) const noexcept;
  /// The reverse of `gather`.
  void scatter(std::byte* memory, std::uint64_t position, Bytes packed) const noexcept;

  class Cursor;

 private:
  /// A description is a list of these: the numbers of runs and repeats, each run, each repeat.
  struct Entry {
    boost::endian::little_uint64_t first;
    boost::endian::little_uint64_t second;
  };
  static_assert(sizeof(Entry) == 16 && alignof(Entry) == 1);

  Typemap() = default;

  std::vector<Entry> entries_;
  std::vector<std::uint64_t> ends_;  ///< For each run, the bytes that it and earlier ones cover.
  std::uint64_t size_ = 0;
  std::uint64_t extent_ = 0;
  std::uint64_t boundaries_ = 0;  ///< Every offset, size and stride, or-ed together.
};

/// `count` blocks of `size` bytes, the first at `offset` and each `stride` after the last.
struct Row {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t count = 1;
  std::uint64_t stride = 0;
};

/// A position in a typemap. It advances a `Row` at a time, so that copying a strided typemap is one
/// plain loop.
class Typemap::Cursor {
 public:
  /// `position` is less than the typemap's size.
  Cursor(const Typemap& typemap, std::uint64_t position) noexcept
      : runs_(&typemap.entries_[1], typemap.ends_.size()),
        repeats_(std::span(typemap.entries_).subspan(1 + runs_.size())) {
    if (position != 0) seek(typemap.ends_, position);
  }

  /// Moves past the next row, which covers from 1 to `most` bytes.
  Row next(std::uint64_t most) noexcept {
    const Entry& run = runs_[run_];
    Row row{base_ + run.first + within_, run.second - within_};
    if (row.size > most) {
      row.size = most;
      within_ += most;
      return row;
    }
    if (starts_strided_row()) {
      row.count = repeats_[0].first - copies_[0];
      if (row.count * row.size > most) row.count = most / row.size;
      row.stride = repeats_[0].second;
      copies_[0] += row.count - 1;
      base_ += (row.count - 1) * row.stride;
    }
    within_ = 0;
    if (++run_ == runs_.size()) begin_next_copy();
    return row;
  }

  /// How many blocks of `size` bytes, up to `most`, the next row has. Zero if its blocks have
  /// another size.
  [[nodiscard]] std::uint64_t whole_blocks(std::uint64_t size, std::uint64_t most) const noexcept {
    if (!starts_strided_row() || runs_[0].second != size) return 0;
    return std::min<std::uint64_t>(most, repeats_[0].first - copies_[0]);
  }

 private:
  [[nodiscard]] bool starts_strided_row() const noexcept {
    return runs_.size() == 1 && within_ == 0 && !repeats_.empty();
  }

  void seek(std::span<const std::uint64_t> ends, std::uint64_t position) noexcept {
    std::uint64_t copy = position / ends.back();
    position %= ends.back();
    run_ = std::ranges::upper_bound(ends, position) - ends.begin();
    within_ = position - (ends[run_] - runs_[run_].second);
    for (std::size_t level = 0; level < repeats_.size(); ++level) {
      copies_[level] = copy % repeats_[level].first;
      copy /= repeats_[level].first;
      base_ += copies_[level] * repeats_[level].second;
    }
  }

  void begin_next_copy() noexcept {
    run_ = 0;
    for (std::size_t level = 0; level < repeats_.size(); ++level) {
      base_ += repeats_[level].second;
      if (++copies_[level] < repeats_[level].first) return;
      base_ -= copies_[level] * repeats_[level].second;
      copies_[level] = 0;
    }
  }

  std::span<const Entry> runs_;
  std::span<const Entry> repeats_;
  std::array<std::uint64_t, most_repeats> copies_{};  ///< Which copy it is in, at each level.
  std::uint64_t base_ = 0;                            ///< Where that copy of the runs starts.
  std::size_t run_ = 0;
  std::uint64_t within_ = 0;
};

template <class Visit>
void Typemap::walk(std::uint64_t position, std::uint64_t size, Visit visit) const {
  assert(position <= size_ && size <= size_ - position);
  if (size == 0) return;
  Cursor cursor(*this, position);
  for (const std::uint64_t end = position + size; position != end;) {
    Row row = cursor.next(end - position);
    for (; row.count != 0; --row.count, row.offset += row.stride, position += row.size) {
      visit(std::uint64_t{row.offset}, std::uint64_t{position}, std::uint64_t{row.size});
    }
  }
}

/// Copies `size` covered bytes with no buffer between. A null typemap is contiguous. Where the two
/// sides overlap, the bytes that result are unspecified.
void copy_between(std::byte* to, const Typemap* to_typemap, const std::byte* from,
                  const Typemap* from_typemap, std::uint64_t size) noexcept;

}  // namespace oriel::datatype
