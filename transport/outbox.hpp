// Packs the records of one connection's channels into frames.
#pragma once

#include <cstddef>
#include <list>
#include <vector>

#include "transport/channel.hpp"

namespace oriel::transport {

/// The caller's memory, as the end of a frame or on loan with it.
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

  [[nodiscard]] bool empty() const noexcept { return !is_admitted_ && queued_.empty(); }
  [[nodiscard]] std::size_t queued_frames() const noexcept { return queued_.size(); }
  /// Whether the frame being built is in the wire's memory, rather than queued.
  [[nodiscard]] bool can_attach() const noexcept { return is_admitted_; }

  /// Ends the frame being built and sends it. An attachment completes the open run's last record.
  void seal(const Attachment& attachment = {}) noexcept;
  /// Likewise, but the bytes are on loan with the frame and no part of it.
  void seal_with_loan(const Attachment& loan) noexcept { finish_frame(loan); }
  /// Ends the frame being built and gives its size, for a connection that sends it unasked.
  std::size_t end_frame() noexcept;
  /// Sends queued frames while the connection has room.
  void drain() noexcept;
  void clear() noexcept;

 private:
  friend class Channel;

  bool open_run(Channel& channel, std::size_t size, IfFull if_full);
  /// How far a run that starts with a record of `size` bytes may fill the frame.
  [[nodiscard]] std::size_t fill_for(const Channel& channel, std::size_t size) const noexcept;
  void begin_run(Channel& channel, std::size_t size) noexcept;
  void close_run() noexcept;
  bool admit_frame() noexcept;
  void start_frame(std::byte* frame) noexcept;
  void finish_frame(const Attachment& attachment) noexcept;

  Connection& connection_;
  Channel* open_channel_ = nullptr;
  std::byte* end_of_runs_ = nullptr;  // where the open run's header is, or the next one's goes
  std::byte* start_ = nullptr;
  std::size_t capacity_ = 0;
  bool is_admitted_ = false;  // if not, the frame being built is the last of `queued_`
  std::list<std::vector<std::byte>> queued_;
};

}  // namespace oriel::transport
