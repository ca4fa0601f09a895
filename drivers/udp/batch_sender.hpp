// Hands a burst of frames to the kernel in one system call.
#pragma once

#include <sys/socket.h>

#include <array>
#include <oriel/counters.hpp>
#include <span>
#include <utility>

#include "drivers/udp/control_messages.hpp"
#include "drivers/udp/flow.hpp"
#include "drivers/udp/socket.hpp"

namespace oriel::drivers::udp {

/// Each run of frames of one size to one peer becomes a GSO packet. The kernel gathers a frame's
/// own bytes and its zero-copy segment, so neither is copied here.
///
/// A frame that the kernel refuses is lost, as it could be on the network, and is counted.
class BatchSender {
 public:
  BatchSender(const Socket& socket, Counters& counters) noexcept
      : socket_(socket), counters_(counters) {}

  /// Queues frames for one peer, up to `max_burst_size` in all. They and `flow` must last until
  /// `flush`. On a connected socket `flow` is null.
  void add(const Flow* flow, std::span<const pools::FragmentPtr> frames, bool may_use_gso) noexcept;
  /// Returns false if a call failed, and so the socket's error queue may have entries.
  [[nodiscard]] bool flush() noexcept;
  /// Whether, since the last call, a packet was dropped for want of a route from its source.
  [[nodiscard]] bool take_routing_failure() noexcept { return std::exchange(has_no_route_, false); }

 private:
  /// What one `mmsghdr` was made from.
  struct Packet {
    const Flow* flow;
    std::span<const pools::FragmentPtr> frames;
    ControlBuffer<CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(std::uint16_t))> control;
  };

  static iovec* describe(Packet& packet, iovec* pieces, msghdr& message) noexcept;
  [[nodiscard]] std::size_t send_from(std::size_t first) noexcept;
  void retry(std::size_t failed) noexcept;
  void send_without_gso(const Packet& packet) noexcept;

  const Socket& socket_;
  Counters& counters_;
  std::size_t count_ = 0;
  bool has_no_route_ = false;
  std::array<Packet, max_burst_size> packets_{};
  std::array<mmsghdr, max_burst_size> messages_{};
  std::array<iovec, 2 * max_burst_size> pieces_{};
  iovec* next_piece_ = pieces_.data();
};

}  // namespace oriel::drivers::udp
