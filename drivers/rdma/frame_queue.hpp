// A link's send queue for frames.
#pragma once

#include <array>

#include "drivers/rdma/work_request.hpp"
#include "pools/fragment.hpp"

namespace oriel::drivers::rdma {

class Link;

class FrameQueue {
 public:
  /// A frame up to this size does not by itself cause a signalled completion.
  static constexpr std::size_t small_frame = 256;

  explicit FrameQueue(Link& link) noexcept : link_(link) {}

  [[nodiscard]] bool has_room(std::uint32_t frames) const noexcept {
    return next_ - oldest_ + frames <= send_queue_depth;
  }
  /// Whether the peer's device is known to have every frame.
  [[nodiscard]] bool is_drained() const noexcept { return next_ == oldest_; }

  // Each of these three takes one entry of the queue.

  /// To the peer's shared receive queue.
  void send(pools::FragmentPtr frame) noexcept {
    push(WorkRequest::Kind::send, std::move(frame), {});
  }
  /// Straight into the peer's memory.
  void write(pools::FragmentPtr frame, RemoteAddress to) noexcept {
    push(WorkRequest::Kind::write, std::move(frame), to);
  }
  /// Posts a signalled empty write. Its completion drains the queue, or shows that the peer is
  /// gone.
  void probe() noexcept { push(WorkRequest::Kind::write, nullptr, {}); }

  // For the link.

  void post() noexcept;
  void complete(std::uint32_t number) noexcept;
  void clear() noexcept;

 private:
  void push(WorkRequest::Kind kind, pools::FragmentPtr frame, RemoteAddress to) noexcept;

  Link& link_;
  std::array<WorkRequest, longest_chain> chain_;
  std::uint32_t chained_ = 0;
  std::uint32_t unsignalled_ = 0;
  bool wants_signal_ = false;
  std::array<pools::FragmentPtr, send_queue_depth> held_;
  std::uint32_t oldest_ = first_request;
  std::uint32_t next_ = first_request;
};

}  // namespace oriel::drivers::rdma
