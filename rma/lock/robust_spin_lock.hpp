// A spin lock in memory that processes share, which survives its holder's death.
#pragma once

#include <atomic>
#include <cstdint>

#include "drivers/neighbours.hpp"

namespace oriel::rma {

/// This process, among those that map a window.
struct LocalProcess {
  drivers::Slot slot = 0;
  const drivers::Neighbours* neighbours = nullptr;
};

/// Holds the lock for a scope, which must be short and must not wait. Any thread may take one.
class RobustSpinLock {
 public:
  /// Zero while it is free, and otherwise one more than the holder's slot.
  using Word = std::atomic<std::uint32_t>;

  RobustSpinLock(Word& word, const LocalProcess& process) noexcept : word_(word) {
    std::uint32_t free = 0;
    if (!word.compare_exchange_strong(free, process.slot + 1, std::memory_order_acquire))
        [[unlikely]] {
      has_owner_died_ = contend(word, process);
    }
  }
  RobustSpinLock(const RobustSpinLock&) = delete;
  RobustSpinLock& operator=(const RobustSpinLock&) = delete;
  ~RobustSpinLock() {
    word_.store(0, std::memory_order_release);
  }  // pairs with the next holder's exchange

  /// Whether the last holder died with it, and may have left a change half made.
  [[nodiscard]] bool has_owner_died() const noexcept { return has_owner_died_; }

 private:
  static bool contend(Word& word, const LocalProcess& process) noexcept;

  Word& word_;
  bool has_owner_died_ = false;
};

}  // namespace oriel::rma
