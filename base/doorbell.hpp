// A futex on which a thread sleeps until another, in any process that maps it, has work for it.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <limits>

#include "base/basics.hpp"

namespace oriel::base {

/// Zeroed memory is a valid doorbell. `ring` has no fence, so it can miss a thread that arms at the
/// same moment. Every sleep therefore needs a timeout.
class Doorbell {
 public:
  /// To sleep: arm, check once more for work, and then pass the result to `sleep`.
  [[nodiscard]] std::uint32_t arm() noexcept { return word_.fetch_or(armed) | armed; }

  /// Returns whether the bell has rung since `ticket` was given.
  bool sleep(std::uint32_t ticket, Duration longest) noexcept {
    const auto count = std::chrono::nanoseconds(longest).count();
    const timespec timeout{count / 1'000'000'000, count % 1'000'000'000};
    ::syscall(SYS_futex, &word_, FUTEX_WAIT, ticket, &timeout);
    return word_.load(std::memory_order_relaxed) != ticket;
  }

  /// One load, unless someone has armed the bell since it last rang.
  void ring() noexcept { wake_if_armed(word_.load(std::memory_order_relaxed)); }
  /// Costs a locked instruction, but misses no sleeper: a thread that arms later sees the work.
  void ring_surely() noexcept { wake_if_armed(word_.fetch_add(0)); }

 private:
  static constexpr std::uint32_t armed = 1;  // the bits above it count the rings

  void wake_if_armed(std::uint32_t word) noexcept {
    if ((word & armed) != 0 && word_.compare_exchange_strong(word, word + 1)) [[unlikely]] {
      ::syscall(SYS_futex, &word_, FUTEX_WAKE, std::numeric_limits<int>::max());
    }
  }

  std::atomic<std::uint32_t> word_ = 0;
};

}  // namespace oriel::base
