// How a thread sleeps until one of a port's receive queues has a frame.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace oriel::drivers::dpdk {

/// Only the thread that polls the queue may use it.
class QueueWakeup {
 public:
  /// For a queue that can only be polled.
  QueueWakeup() = default;
  /// For af_packet and af_xdp, whose queues are sockets. DPDK owns `socket`.
  explicit QueueWakeup(int socket) noexcept : descriptor_(socket) {}
  /// For a NIC that was started with receive interrupts.
  QueueWakeup(std::uint16_t port, std::uint16_t queue) noexcept;

  /// See `Driver::arm`.
  void arm() noexcept;
  /// For a receive that has found frames. Interrupts stay off until the next `arm`.
  void note_frames() noexcept {
    if (is_interrupt_enabled_) [[unlikely]]
      disable_interrupt();
  }
  /// -1 if the next frame would not show on it.
  [[nodiscard]] int descriptor() const noexcept {
    return !is_interrupt_ || is_interrupt_enabled_ ? descriptor_ : -1;
  }

 private:
  void disable_interrupt() noexcept;

  int descriptor_ = -1;
  std::uint16_t port_ = 0;
  std::uint16_t queue_ = 0;
  bool is_interrupt_ = false;
  bool is_interrupt_enabled_ = false;
  unsigned arms_ = 0;
};

/// This process's AF_PACKET and AF_XDP sockets, in ascending order. DPDK does not tell a port's
/// own, so they are found as those that its start adds.
std::vector<int> list_link_sockets();

/// Whether the PCI device has MSI-X vectors for its queues. Any other kind of interrupt is shared
/// with DPDK's own thread, or must be acknowledged in a way that only the driver knows.
bool has_queue_vectors(const std::string& address);

}  // namespace oriel::drivers::dpdk
