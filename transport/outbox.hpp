// Packs the records of one connection's channels into frames.
#pragma once

#include <cstddef>
#include <list>
#include <vector>

#include "pools/fragment.hpp"
#include "transport/channel.hpp"

namespace oriel::transport {

/// The caller's memory, as the end of a frame.
struct Attachment {
  Bytes bytes;
  const void* borrower = nullptr;
};

/// Records leave in the order in which they were written, whatever their channels.
class Outbox {
 public:
  explicit Outbox(Connection& connection) noexcept : connection_(connection) {}
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox() { close_run(); }

  [[nodiscard]] bool empty() const noexcept { return !frame_ && queued_.empty(); }
  [[nodiscard]] std::size_t queued_frames() const noexcept { return queued_.size(); }
  /// Whether the frame being built is a fragment, rather than queued.
  [[nodiscard]] bool can_attach() const noexcept { return frame_ != nullptr; }

  bool open_run(Channel& channel, std::size_t size, IfFull if_full);
  void close_run() noexcept;

  /// Ends the frame being built and sends it. An attachment completes the open run's last record.
  void seal(const Attachment& attachment = {}) noexcept;
  /// Sends queued frames while the connection has room.
  void drain() noexcept;
  void clear() noexcept;

 private:
  bool start_frame(IfFull if_full);

  Connection& connection_;
  Channel* open_channel_ = nullptr;
  std::byte* end_of_runs_ = nullptr;  // where the open run's header is, or the next one's goes
  std::byte* start_ = nullptr;
  std::size_t capacity_ = 0;
  // The frame being built is `frame_`, or failing that the last of `queued_`.
  pools::FragmentPtr frame_;
  std::list<std::vector<std::byte>> queued_;
};

}  // namespace oriel::transport
