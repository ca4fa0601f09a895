// A one-way ring of frames in shared memory, and its two ends.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/align/align_up.hpp>
#include <cstddef>
#include <cstdint>

#include "base/basics.hpp"

namespace oriel::drivers::shm {

inline constexpr std::size_t cell_size = 64;
inline constexpr std::size_t cell_count = 256;
inline constexpr std::size_t data_size = std::size_t{256} << 10;
/// Two messages at the eager limit, with their headers.
inline constexpr std::size_t largest_frame = (std::size_t{16} << 10) + 128;
inline constexpr std::size_t largest_remote_buffer = std::size_t{256} << 10;
/// Processors fetch cache lines in pairs, so words with different writers lie this far apart.
inline constexpr std::size_t line_pair = 128;

enum class CellKind : std::uint8_t {
  small,      ///< The frame is in the cell.
  large,      ///< The frame is next in the data area.
  zero_copy,  ///< Likewise, and the cell holds a `RemoteBuffer`.
  end,        ///< The writer has left. The size is 1 if it did so in good order.
};

/// A buffer in the writer's private memory, which the reader copies by cross-memory attach.
struct RemoteBuffer {
  std::atomic<std::uint64_t> address;  ///< The writer may change it, or revoke it with 0.
  std::atomic<std::uint64_t> size;
};

struct alignas(cell_size) Cell {
  static constexpr std::size_t capacity = cell_size - sizeof(std::uint64_t);

  /// From the low bits: the cell's number (32), the frame's size (16) and the `CellKind`. Cells are
  /// numbered from 1, so neither zeroed memory nor an earlier lap passes for the next one.
  std::atomic<std::uint64_t> label;
  std::array<std::byte, capacity> bytes;

  RemoteBuffer& remote_buffer() noexcept { return *reinterpret_cast<RemoteBuffer*>(bytes.data()); }
};
static_assert(sizeof(Cell) == cell_size);

/// Zeroed memory is an empty ring. Pages that are never touched take no memory.
struct Ring {
  // The reader seldom changes these, so the writer can look at them for each frame.
  alignas(line_pair) std::atomic<std::uint32_t> is_watched;  ///< If not, the writer must notify.
  std::atomic<std::uint32_t> accepts_zero_copy;

  // The reader changes these for each frame, and the writer looks only when it has to.
  alignas(line_pair) std::atomic<std::uint64_t> cells_read;
  std::atomic<std::uint64_t> bytes_read;
  std::atomic<std::uint32_t> is_awaited;  ///< The writer wants its doorbell rung on progress.
  std::atomic<std::uint64_t> refused;     ///< The cell whose remote buffer could not be read.
  std::atomic<std::uint64_t> bounced;     ///< The cell whose remote buffer is now in `bounce`.

  alignas(line_pair) std::array<Cell, cell_count> cells;
  /// A frame that starts near the end runs on past `data_size`, so none is ever split.
  std::array<std::byte, data_size + largest_frame> data;
  std::array<std::byte, largest_remote_buffer> bounce;
};

/// What a frame takes of the data area.
constexpr std::size_t footprint(std::size_t frame_size) noexcept {
  return boost::alignment::align_up(frame_size, cell_size);
}

/// Each end keeps its own position in private memory, so it stays within the ring even if the other
/// corrupts the shared state.
class RingWriter {
 public:
  explicit RingWriter(Ring& ring) noexcept : ring_(ring) {}

  /// The number of the last cell written.
  [[nodiscard]] std::uint64_t written() const noexcept { return cells_; }

  /// Whether `frames` of the largest size would fit. One cell is always kept for the end.
  [[nodiscard]] bool has_room(std::size_t frames = 1) noexcept {
    if (fits(frames)) [[likely]]
      return true;
    refresh();
    return fits(frames);
  }
  /// Whether the reader has finished with the cell `number`.
  [[nodiscard]] bool is_read(std::uint64_t number) noexcept {
    if (number > cells_read_) refresh();
    return number <= cells_read_;
  }
  /// How many cells the reader has yet to finish with.
  [[nodiscard]] std::uint64_t unread() noexcept {
    refresh();
    return cells_ - cells_read_;
  }

  /// Prefetches the next cell's cache line for writing, so that the miss overlaps building the
  /// frame.
  void expect_frame() const noexcept { __builtin_prefetch(&cell(cells_ + 1), /*for writing*/ 1); }

  /// Where the next frame is built, once there is room.
  [[nodiscard]] std::byte* frame() const noexcept { return &ring_.data[bytes_ % data_size]; }

  /// Where to build a frame whose size is known from the start, or null if there is no room.
  /// `publish_in_place` then sends it.
  [[nodiscard, gnu::always_inline]] std::byte* place_for(std::size_t size) noexcept {
    if (size > Cell::capacity) return has_room() ? frame() : nullptr;
    return has_cells(1) || has_room() ? cell(cells_ + 1).bytes.data() : nullptr;
  }
  [[gnu::always_inline]] void publish_in_place(std::size_t size) noexcept {
    size <= Cell::capacity ? label(CellKind::small, size) : publish_in_data(CellKind::large, size);
  }

  /// A small frame is copied into its cell all at once. The reader spins on that cache line, and so
  /// steals it only once, and the line where frames are built stays in this core's cache.
  void publish(std::size_t size) noexcept {
    if (size > Cell::capacity) return publish_in_data(CellKind::large, size);
    std::memcpy(cell(cells_ + 1).bytes.data(), frame(), Cell::capacity);
    label(CellKind::small, size);
  }
  void publish(std::size_t size, Bytes buffer) noexcept {
    publish(size, reinterpret_cast<std::uintptr_t>(buffer.data()), buffer.size());
  }
  void publish(std::size_t size, std::uint64_t address, std::size_t buffer_size) noexcept {
    RemoteBuffer& remote = cell(cells_ + 1).remote_buffer();
    remote.address.store(address, std::memory_order_relaxed);
    remote.size.store(buffer_size, std::memory_order_relaxed);
    publish_in_data(CellKind::zero_copy, size);
  }
  void end(bool is_orderly = false) noexcept { label(CellKind::end, is_orderly ? 1 : 0); }

  /// Null revokes the buffer. A reader that sees a later change to the old bytes sees this too.
  void move_remote_buffer(std::uint64_t number, const std::byte* to) noexcept {
    cell(number).remote_buffer().address.exchange(reinterpret_cast<std::uintptr_t>(to));
  }
  /// Whether the reader is waiting for this cell's remote buffer to be copied by `bounce`.
  [[nodiscard]] bool is_refused(std::uint64_t number) const noexcept {
    return ring_.refused.load(std::memory_order_acquire) ==
               number &&  // pairs with `request_bounce`
           ring_.bounced.load(std::memory_order_relaxed) != number;
  }
  void bounce(std::uint64_t number, Bytes buffer) noexcept {
    copy_bytes(ring_.bounce.data(), buffer);
    ring_.bounced.store(number, std::memory_order_release);
  }

  [[nodiscard]] bool is_watched() const noexcept {
    return ring_.is_watched.load(std::memory_order_relaxed) != 0;
  }
  [[nodiscard]] bool accepts_zero_copy() const noexcept {
    return ring_.accepts_zero_copy.load(std::memory_order_relaxed) != 0;
  }
  void await_reader() noexcept {
    if (ring_.is_awaited.load(std::memory_order_relaxed) == 0) ring_.is_awaited.store(1);
  }

 private:
  [[nodiscard]] Cell& cell(std::uint64_t number) const noexcept {
    return ring_.cells[number % cell_count];
  }
  [[nodiscard]] bool has_cells(std::size_t frames) const noexcept {
    return cells_ - cells_read_ < cell_count - frames;
  }
  [[nodiscard]] bool fits(std::size_t frames) const noexcept {
    return has_cells(frames) && bytes_ - bytes_read_ <= data_size - frames * largest_frame;
  }
  // Both pair with the stores in `RingReader::pop`.
  void refresh() noexcept {
    cells_read_ = ring_.cells_read.load(std::memory_order_acquire);
    bytes_read_ = ring_.bytes_read.load(std::memory_order_acquire);
  }
  void publish_in_data(CellKind kind, std::size_t size) noexcept {
    bytes_ += footprint(size);
    label(kind, size);
  }
  [[gnu::always_inline]] void label(CellKind kind, std::uint64_t size) noexcept {
    ++cells_;
    const std::uint64_t kind_and_size = static_cast<std::uint64_t>(kind) << 16 | size;
    cell(cells_).label.store(kind_and_size << 32 | static_cast<std::uint32_t>(cells_),
                             std::memory_order_release);
  }

  Ring& ring_;
  std::uint64_t cells_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t cells_read_ = 0;  // when last looked at
  std::uint64_t bytes_read_ = 0;
};

class RingReader {
 public:
  /// What a cell's label said when it was read.
  struct Label {
    CellKind kind;
    std::size_t size;

    [[nodiscard]] bool is_sound() const noexcept {
      return kind <= CellKind::end &&
             size <= (kind == CellKind::small ? Cell::capacity : largest_frame);
    }
    /// Whether it is sound, and stands for a frame and nothing more.
    [[nodiscard]] bool is_plain() const noexcept { return kind <= CellKind::large && is_sound(); }
  };

  explicit RingReader(Ring& ring) noexcept : ring_(ring), front_(&ring.cells[1]) {}

  [[nodiscard]] bool empty() const noexcept {
    return static_cast<std::uint32_t>(front_->label.load(std::memory_order_relaxed)) !=
           static_cast<std::uint32_t>(number_);
  }

  [[nodiscard]] std::uint64_t read() const noexcept { return number_ - 1; }

  // These are about the front frame, so the ring must not be empty.

  [[nodiscard]] Label label() const noexcept {
    const std::uint64_t word = front_->label.load(std::memory_order_acquire);  // see `RingWriter`
    return {static_cast<CellKind>(word >> 48), static_cast<std::uint16_t>(word >> 32)};
  }
  /// `label` must be valid.
  [[nodiscard]] Bytes frame(Label label) const noexcept {
    if (label.kind == CellKind::small) return {front_->bytes.data(), label.size};
    // Its lines are in the writer's cache. So the payload's misses overlap the headers'.
    const std::byte* start = &ring_.data[bytes_ % data_size];
    for (std::size_t at = 0; at < std::min<std::size_t>(label.size, 1024); at += cell_size) {
      __builtin_prefetch(start + at);
    }
    return {start, label.size};
  }
  [[nodiscard]] RemoteBuffer& remote_buffer() const noexcept { return front_->remote_buffer(); }
  /// Asks the writer to copy the remote buffer to the bounce area, and to stop using zero-copy.
  void request_bounce() noexcept {
    set_accepts_zero_copy(false);
    ring_.refused.store(number_, std::memory_order_release);
  }
  /// Empty until the writer has done so.
  [[nodiscard]] Bytes bounce_buffer() const noexcept {
    const bool is_there = ring_.bounced.load(std::memory_order_acquire) == number_;  // see `bounce`
    return is_there ? Bytes(ring_.bounce) : Bytes();
  }
  void pop(Label label) noexcept {
    if (label.kind != CellKind::small) {
      bytes_ += footprint(label.size);
      ring_.bytes_read.store(bytes_, std::memory_order_release);
    }
    ring_.cells_read.store(number_, std::memory_order_release);
    front_ = &ring_.cells[++number_ % cell_count];
  }

  /// Whether the writer has asked, since the last call, to hear of progress.
  [[nodiscard]] bool take_request_to_wake() noexcept {
    return ring_.is_awaited.load(std::memory_order_relaxed) != 0 &&
           ring_.is_awaited.exchange(0) != 0;
  }
  void set_watched(bool is_watched) noexcept { ring_.is_watched.store(is_watched ? 1 : 0); }
  void set_accepts_zero_copy(bool takes) noexcept { ring_.accepts_zero_copy.store(takes ? 1 : 0); }

 private:
  Ring& ring_;
  Cell* front_;
  std::uint64_t number_ = 1;  // of the front cell
  std::uint64_t bytes_ = 0;
};

}  // namespace oriel::drivers::shm
