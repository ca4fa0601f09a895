// The first page of a rank's segment, where its neighbours get its attention.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "drivers/neighbours.hpp"
#include "drivers/shm/ring.hpp"
#include "pools/doorbell.hpp"

namespace oriel::drivers::shm {

/// Zeroed memory is a valid porch. However many rings are not watched, they cost a poll one load.
class Porch {
 public:
  pools::Doorbell& doorbell() noexcept { return doorbell_; }

  /// Says that the ring from `slot` has a frame.
  void knock(Slot slot) noexcept {
    knocks_[slot / 64].fetch_or(std::uint64_t{1} << slot % 64);
    has_knocks_.store(1);
  }

  [[nodiscard]] bool has_knocks() const noexcept {
    return has_knocks_.load(std::memory_order_relaxed) != 0;
  }
  /// Calls `visit(slot)` for each that has knocked since the last call. It may be any slot at all.
  template <class Visit>
  void answer(Visit visit) {
    has_knocks_.store(0);
    for (Slot first = 0; first < most_neighbours; first += 64) {
      for (std::uint64_t bits = knocks_[first / 64].exchange(0); bits != 0; bits &= bits - 1) {
        visit(first + std::countr_zero(bits));
      }
    }
  }

 private:
  alignas(line_pair) pools::Doorbell doorbell_;
  alignas(line_pair) std::atomic<std::uint32_t> has_knocks_ = 0;
  std::array<std::atomic<std::uint64_t>, most_neighbours / 64> knocks_{};
};

}  // namespace oriel::drivers::shm
