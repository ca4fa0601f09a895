// The `caller` progress mode: the program's threads poll the engine, and a standby thread does
// while they are away.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <oriel/types.hpp>
#include <thread>

#include "base/heap.hpp"
#include "dataplane/engine/runtime.hpp"
#include "dataplane/progress/backoff.hpp"
#include "dataplane/progress/biased_lock.hpp"

namespace oriel::dataplane {

class CallerExecutor {
 public:
  CallerExecutor(Runtime& runtime, bool with_standby, std::function<void()> while_waiting = {});
  ~CallerExecutor() { stop_standby(); }

  BiasedLock& lock() noexcept { return lock_; }
  /// Joins the standby thread, if one runs.
  void stop_standby() noexcept;
  [[nodiscard]] bool has_standby() const noexcept { return standby_.joinable(); }

  /// A thread's exclusive use of the engine.
  class EngineLock {
   public:
    explicit EngineLock(CallerExecutor& executor) noexcept
        : executor_(executor), flag_(executor.lock_.lock()) {}
    /// `flag` is what `try_lock_biased` gave.
    [[gnu::always_inline]] EngineLock(CallerExecutor& executor, BiasedLock::Flag* flag) noexcept
        : executor_(executor), flag_(flag != nullptr ? flag : executor.lock_.lock()) {}
    EngineLock(const EngineLock&) = delete;
    EngineLock& operator=(const EngineLock&) = delete;
    [[gnu::always_inline]] ~EngineLock() {
      flag_ != nullptr ? BiasedLock::lower(*flag_) : executor_.unlock_and_wake_sleepers();
    }

    bool poll() { return executor_.poll_once(); }
    void note_idle() noexcept { executor_.note_empty_poll(); }

    /// The rest of `Executor::run`, after a first step that gave `would_block`.
    template <class Step, class Expire>
    [[gnu::noinline]] Errc keep_waiting(Deadline deadline, Step step, Expire expire) {
      for (Wait wait = executor_.start_wait(deadline);;) {
        // The clock and the step are slower than an empty poll, so most polls go without them.
        const bool moved = executor_.poll(wait.spins);
        const Errc outcome = step();
        if (outcome != Errc::would_block) return outcome;
        if (!executor_.pause(wait, moved, flag_)) break;
      }
      expire();
      return Errc::timed_out;
    }

   private:
    CallerExecutor& executor_;
    BiasedLock::Flag* flag_;
  };

 private:
  /// A sender's frame may become visible a moment after it found the doorbell unarmed.
  static constexpr unsigned polls_after_arming = 8;

  struct StandbyResult {
    bool moved = false;
    std::uint32_t ticket = 0;  ///< From arming the doorbell.
  };

  struct Wait {
    Time until;
    unsigned spins = 0;
    std::optional<Time> last_moved{};
    std::optional<std::uint32_t> ticket{};
    std::optional<Time> last_hook_call{};
    unsigned spurious_wakeups = 0;  // in a row
    bool was_woken = false;
  };

  [[gnu::always_inline]] bool poll(unsigned spins = 0) {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return engine_.spin(now_, spins);
  }
  bool poll_once();
  Wait start_wait(Deadline deadline);
  /// Spins, yields or sleeps, and lets other threads take the lock meanwhile. Returns false at once
  /// if the deadline has passed.
  bool pause(Wait& wait, bool moved, BiasedLock::Flag*& flag);
  void call_wait_hook(Wait& wait, BiasedLock::Flag*& flag);
  void sleep(Wait& wait, Duration longest, BiasedLock::Flag*& flag);
  void unlock_and_wake_sleepers() noexcept;
  void note_empty_poll() noexcept;

  void run_standby();
  [[nodiscard]] bool was_last_poll_empty() const noexcept;
  StandbyResult poll_as_standby();

  BiasedLock lock_;
  Engine& engine_;
  base::Doorbell& doorbell_;
  const bool frames_ring_doorbell_;  // true only if every wire in use does

  const std::function<void()> while_waiting_;

  // Under the lock.
  Time now_ = Clock::now();
  unsigned waits_ = 0;
  Backoff backoff_;

  // Written under the lock, and read by the standby thread without it.
  std::atomic<std::uint32_t> polls_ = 0;       // by the program
  std::atomic<std::uint32_t> empty_poll_ = 0;  // the last of them that found nothing
  std::atomic<unsigned> sleepers_ = 0;

  base::Doorbell standby_doorbell_;  // the standby sleeps on it while the program is polling
  std::atomic<bool> stopping_ = false;
  base::ReserveUser reserve_user_;
  std::thread standby_;
};

}  // namespace oriel::dataplane
