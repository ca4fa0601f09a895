// The buffers for one `recvmsg`, which may bring one datagram or a whole GRO packet.
#pragma once

#include <sys/socket.h>

#include <oriel/counters.hpp>
#include <vector>

#include "drivers/udp/control_messages.hpp"
#include "drivers/udp/flow.hpp"
#include "pools/fragment_pool.hpp"

namespace oriel::drivers::udp {

/// The kernel tells the size of a GRO packet's segments only after it has copied them out. So a
/// slot is laid out for a predicted size: a row of fragments that take that many bytes each, and
/// then an overflow buffer for the rest of the largest packet. If the prediction holds, each
/// segment lands in a fragment of its own. If not, the segments are copied into fragments.
class ReceiveSlot {
 public:
  /// The size of the overflow buffer.
  static constexpr std::size_t largest_packet = 1 << 16;

  struct Layout {
    std::size_t segment_size = 0;
    std::size_t segments = 0;

    bool operator==(const Layout&) const = default;
  };

  /// It keeps up to `most_segments` fragments of the pool. Longer segments than `max_payload` are
  /// dropped.
  ReceiveSlot(pools::FragmentPool& pool, Counters& counters, std::size_t max_payload,
              std::size_t most_segments, std::byte* overflow);

  /// Points `message` at the slot. Returns false if the pool has not even one fragment for it.
  bool prepare(Layout layout, msghdr& message) noexcept;
  /// Appends the frames of the packet that `message` has received, and returns their layout.
  Layout unpack(msghdr& message, std::size_t size, pools::FragmentQueue& frames) noexcept;

  /// The way that a frame from `unpack` came.
  static const Flow& flow_of(const pools::Fragment& frame) noexcept {
    return *static_cast<const Flow*>(frame.mbuf.buf_addr);
  }

 private:
  void gather_into_overflow(std::size_t size) noexcept;

  pools::FragmentPool& pool_;
  Counters& counters_;
  std::size_t max_payload_;
  std::byte* overflow_;  // indexed by offset in the packet
  std::vector<pools::FragmentPtr> fragments_;
  std::vector<iovec> pieces_;
  Layout layout_;
  bool is_laid_out_ = false;
  sockaddr_in6 source_{};
  ControlBuffer<128> control_{};
};

}  // namespace oriel::drivers::udp
