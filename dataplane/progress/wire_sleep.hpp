// One thread's sleep until a frame arrives, a timer is due, or another thread interrupts it.
#pragma once

#include <atomic>

#include "base/event_fd.hpp"
#include "transport/wakeups.hpp"

namespace oriel::dataplane {

/// It waits in `ppoll`, so that no wire stays in an epoll set. That would make every arrival
/// dearer, even while its reader spins.
class WireSleep {
 public:
  enum class Cause { timeout, interrupt, wire };

  /// Throws `out_of_memory`.
  WireSleep();

  // For the thread that sleeps.

  /// Starts over. The caller fills the result in while it holds the engine.
  [[nodiscard]] transport::Wakeups& prepare() noexcept;
  [[nodiscard]] const transport::Wakeups& wakeups() const noexcept { return wakeups_; }
  /// Sleeps on what was prepared, until `latest` at most. Where that needs polling, the time since
  /// anything last happened says how often.
  Cause sleep(Time now, Duration idle_time, Time latest = Time::max()) noexcept;
  /// Sleeps with no regard for the wires.
  Cause nap(Duration longest) noexcept;
  /// Lets `interrupt_if_invited` end the next sleep or nap. Look for work once more after this.
  void invite_interrupt() noexcept { is_invited_.exchange(true); }
  void withdraw_invitation() noexcept { is_invited_.store(false, std::memory_order_relaxed); }

  // For any thread.

  /// Ends the current sleep or nap, or else the next.
  void interrupt() const noexcept { interrupt_.raise(); }
  [[nodiscard]] bool invites_interrupt() const noexcept { return is_invited_.load(); }
  /// One load, unless it is invited.
  void interrupt_if_invited() noexcept {
    if (is_invited_.load() && is_invited_.exchange(false)) interrupt();
  }
  /// The same, after work that was published by a weaker store than a sequentially consistent one.
  void interrupt_surely() noexcept {
    if (is_invited_.exchange(false)) interrupt();
  }

 private:
  Cause wait(std::size_t descriptors, Duration longest) noexcept;

  base::EventFd interrupt_;
  transport::Wakeups wakeups_;  // the first descriptor is `interrupt_`
  alignas(64) std::atomic<bool> is_invited_ = false;
};

}  // namespace oriel::dataplane
