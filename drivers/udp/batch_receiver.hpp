// Takes frames from the kernel, with the call that suits the recent traffic.
#pragma once

#include <sys/socket.h>

#include <array>
#include <span>
#include <vector>

#include "drivers/udp/receive_slot.hpp"
#include "drivers/udp/socket.hpp"
#include "pools/mapping.hpp"

namespace oriel::drivers::udp {

/// Each `receive` makes at most one system call:
///
/// - After an empty call it asks for one packet, so that the kernel does not look for a second
///   before a lone request is handed over.
/// - After a lone datagram it asks for a batch, since more may be waiting.
/// - After a GRO packet it asks for one, laid out for segments of the same size.
class BatchReceiver {
 public:
  static constexpr std::size_t batch_size = 16;
  /// How many of the pool's fragments wait here for frames, at most.
  static constexpr std::size_t fragments_held = most_gso_segments + batch_size - 1;

  /// Throws `out_of_memory`.
  BatchReceiver(pools::FragmentPool& pool, Counters& counters, std::size_t max_payload);

  /// Fills the front of `frames`, and returns how many. What does not fit is given next time.
  std::size_t receive(const Socket& socket, std::span<pools::FragmentPtr> frames) noexcept;
  [[nodiscard]] bool holds_frames() const noexcept { return !arrived_.empty(); }
  /// Whether a call has failed since this was last asked, so that the socket's error queue may have
  /// entries.
  bool take_failure() noexcept { return std::exchange(has_failed_, false); }

 private:
  void read_from(const Socket& socket) noexcept;
  void predict_from(ReceiveSlot::Layout packet) noexcept;

  std::size_t max_payload_;
  pools::Mapping overflow_;
  std::vector<ReceiveSlot> slots_;
  std::array<mmsghdr, batch_size> messages_{};
  pools::FragmentQueue arrived_;

  ReceiveSlot::Layout predicted_;  // for the first slot; the others take one datagram
  std::size_t longest_run_ = 1;    // the most segments in a packet of this period
  std::size_t packets_in_period_ = 0;
  bool expects_batch_ = false;
  bool has_failed_ = false;
};

}  // namespace oriel::drivers::udp
