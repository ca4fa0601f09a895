// A rank's page of the host's segment, through which neighbours wake it and flag rings that have
// frames.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "drivers/neighbours.hpp"
#include "drivers/shm/ring.hpp"
#include "drivers/shm/socket_doorbell.hpp"

namespace oriel::drivers::shm {

/// Zeroed memory is a valid page. It lets a poll cover all idle rings with one load.
class NotifyPage {
 public:
  SocketDoorbell& doorbell() noexcept { return doorbell_; }

  /// Says that the ring from `slot` has a frame.
  void notify(Slot slot) noexcept {
    notifications_[slot / 64].fetch_or(std::uint64_t{1} << slot % 64);
    has_notifications_.store(1);
  }

  [[nodiscard]] bool has_notifications() const noexcept {
    return has_notifications_.load(std::memory_order_relaxed) != 0;
  }
  /// Calls `visit(slot)` for each slot that has notified since the last call. Neighbours write the
  /// bits, so the caller must check that the slot exists.
  template <class Visit>
  void take_notifications(Visit visit) {
    has_notifications_.store(0);
    for (Slot first = 0; first < most_neighbours; first += 64) {
      for (std::uint64_t bits = notifications_[first / 64].exchange(0); bits != 0;
           bits &= bits - 1) {
        visit(first + std::countr_zero(bits));
      }
    }
  }

 private:
  alignas(line_pair) SocketDoorbell doorbell_;
  alignas(line_pair) std::atomic<std::uint32_t> has_notifications_ = 0;
  std::array<std::atomic<std::uint64_t>, most_neighbours / 64> notifications_{};
};

}  // namespace oriel::drivers::shm
