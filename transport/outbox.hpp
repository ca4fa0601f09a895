// Packs the records of one connection's channels into frames.
#pragma once

#include <array>
#include <cstddef>
#include <list>
#include <vector>

#include "transport/channel.hpp"

namespace oriel::transport {

/// Part of a send buffer, which a frame refers to instead of holding it. See `BulkTransfer`.
struct ZeroCopySegment {
  Bytes bytes;
  const void* owner = nullptr;  ///< The `Stream` whose buffer it is.
};

/// Records leave in the order in which they were written, whatever their channels.
class Outbox {
 public:
  explicit Outbox(Connection& connection) noexcept : connection_(connection) {}
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox() { close_run(); }

  [[nodiscard]] bool empty() const noexcept { return !is_reserved_ && queued_.empty(); }
  [[nodiscard]] std::size_t queued_frames() const noexcept { return queued_.size(); }
  /// Whether the frame being built is in the wire's memory, and so can take a segment.
  [[nodiscard]] bool can_attach() const noexcept { return is_reserved_; }

  /// Ends the frame being built and sends it. A segment completes the open run's last record.
  void seal(const ZeroCopySegment& segment = {}) noexcept;
  /// Likewise, but the segment is no part of the frame: the peer fetches it.
  void seal_with_remote_buffer(const ZeroCopySegment& segment) noexcept { finish_frame(segment); }
  /// Ends the frame being built and gives its size, for a connection that sends it directly.
  std::size_t end_frame() noexcept;
  /// Sends queued frames while the connection has room.
  void drain() noexcept;
  void clear() noexcept;

  /// How many frames, up to the last with a run of at least this importance, are unsent or among
  /// the `unconfirmed` that were sent last.
  [[nodiscard]] std::uint64_t undelivered_frames(Importance least,
                                                 std::uint64_t unconfirmed) const noexcept;
  /// Counts a frame that was built elsewhere and sent while this was empty.
  void count_outside_frame(Importance most) noexcept { last_frame_of(most) = ++frames_begun_; }
  /// Treats all frames so far as expendable.
  void waive() noexcept { last_frames_ = {}; }

 private:
  friend class Channel;

  bool open_run(Channel& channel, std::size_t size, IfFull if_full);
  /// How far a run that starts with a record of `size` bytes may fill the frame.
  [[nodiscard]] std::size_t fill_for(const Channel& channel, std::size_t size) const noexcept;
  void begin_run(Channel& channel, std::size_t size) noexcept;
  void close_run() noexcept;
  bool reserve_frame() noexcept;
  void start_frame(std::byte* frame) noexcept;
  void finish_frame(const ZeroCopySegment& segment) noexcept;
  std::uint64_t& last_frame_of(Importance importance) noexcept {
    return last_frames_[static_cast<std::size_t>(importance)];
  }

  Connection& connection_;
  Channel* open_channel_ = nullptr;
  std::byte* end_of_runs_ = nullptr;  // where the open run's header is, or the next one's goes
  std::byte* start_ = nullptr;
  std::size_t capacity_ = 0;
  bool is_reserved_ = false;  // if not, the frame being built is the last of `queued_`
  std::list<std::vector<std::byte>> queued_;
  std::uint64_t frames_begun_ = 0;
  std::array<std::uint64_t, 3> last_frames_{};  // the last frame of each importance, from 1
};

}  // namespace oriel::transport
