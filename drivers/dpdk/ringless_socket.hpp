// Sends those of af_packet's frames that a link may refuse past its transmit ring.
#pragma once

#include <linux/if_packet.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <oriel/error.hpp>
#include <span>

#include "base/descriptor.hpp"
#include "drivers/driver.hpp"
#include "pools/fragment.hpp"

namespace oriel::drivers::dpdk {

/// A veth refuses a frame that is too long for its far end. The kernel then keeps that frame at the
/// head of a packet socket's ring and retries it for ever, so nothing more leaves. A socket with no
/// ring only loses the frame, as a switch would, and the path MTU can be found.
class RinglessSocket {
 public:
  /// Throws `wire_unavailable`.
  explicit RinglessSocket(int interface_index)
      : socket_(::socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
    sockaddr_ll address{};  // of no protocol, so it receives nothing
    address.sll_family = AF_PACKET;
    address.sll_ifindex = interface_index;
    const int on = 1;  // as on the ring, which also keeps the port from receiving these frames
    if (!socket_ ||
        ::setsockopt(socket_.get(), SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof on) != 0 ||
        ::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      throw Error(Errc::wire_unavailable, "af_packet could not open a socket to send on");
    }
  }

  /// Returns how many of the frames it has sent or lost. It stops when its buffer is full, which
  /// means that the device is queueing such frames, and so the ring can take the rest.
  [[nodiscard]] std::size_t send(std::span<rte_mbuf* const> mbufs) const noexcept {
    std::size_t count = 0;
    while (count < mbufs.size()) {
      const int sent = send_burst(mbufs.subspan(count));
      if (sent < 0 && errno == EAGAIN) break;
      count += static_cast<std::size_t>(std::max(sent, 1));
    }
    return count;
  }

 private:
  /// Returns as `sendmmsg` does, which fails only if the first frame is refused.
  [[nodiscard]] int send_burst(std::span<rte_mbuf* const> mbufs) const noexcept {
    const std::size_t count = std::min(mbufs.size(), burst_size);
    std::array<std::array<iovec, 2>, burst_size> parts;
    std::array<mmsghdr, burst_size> messages;
    for (std::size_t i = 0; i < count; ++i) {
      const auto& frame = *reinterpret_cast<const pools::Fragment*>(mbufs[i]);
      parts[i] = {{{frame.data(), frame.size()},
                   {const_cast<std::byte*>(frame.tail().data()), frame.tail().size()}}};
      messages[i] = {};
      messages[i].msg_hdr.msg_iov = parts[i].data();
      messages[i].msg_hdr.msg_iovlen = parts[i].size();
    }
    return ::sendmmsg(socket_.get(), messages.data(), static_cast<unsigned>(count), 0);
  }

  base::Descriptor socket_;
};

}  // namespace oriel::drivers::dpdk
