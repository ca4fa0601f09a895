// The `caller` executor: the program's threads poll the engine, and a standby thread fills in for
// them.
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
  CallerExecutor(const CallerExecutor&) = delete;
  CallerExecutor& operator=(const CallerExecutor&) = delete;
  ~CallerExecutor();

  BiasedLock& lock() noexcept { return lock_; }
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
      flag_ != nullptr ? BiasedLock::lower(*flag_) : executor_.unlock_and_tell_sleepers();
    }

    bool poll() { return executor_.poll_once(); }
    void note_idle() noexcept { executor_.note_vain_look(); }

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
  static constexpr unsigned looks_after_arming = 8;

  struct Visit {
    bool moved = false;
    std::uint32_t ticket = 0;  ///< For the doorbell, which it leaves armed.
  };

  struct Wait {
    Time until;
    unsigned spins = 0;
    std::optional<Time> last_moved{};
    std::optional<std::uint32_t> ticket{};
    std::optional<Time> last_shared{};
    unsigned futile_rings = 0;  // in a row
    bool was_rung = false;
  };

  [[gnu::always_inline]] bool poll(unsigned spins = 0) {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return engine_.spin(now_, spins);
  }
  bool poll_once();
  Wait start_wait(Deadline deadline);
  /// Lets other threads have turns meanwhile. Returns false, at once, if the deadline has passed.
  bool pause(Wait& wait, bool moved, BiasedLock::Flag*& flag);
  void share_wait(Wait& wait, BiasedLock::Flag*& flag);
  void sleep(Wait& wait, Duration longest, BiasedLock::Flag*& flag);
  void unlock_and_tell_sleepers() noexcept;
  void note_vain_look() noexcept;

  void stand_by();
  [[nodiscard]] bool looked_in_vain() const noexcept;
  Visit fill_in();

  BiasedLock lock_;
  Engine& engine_;
  base::Doorbell& doorbell_;
  const bool is_rung_;  // for every frame that arrives

  const std::function<void()> while_waiting_;

  // Under the lock.
  Time now_ = Clock::now();
  unsigned waits_ = 0;
  Backoff pacing_;

  // Written under the lock, and read by the standby thread without it.
  std::atomic<std::uint32_t> polls_ = 0;      // by the program
  std::atomic<std::uint32_t> vain_poll_ = 0;  // the last after which it left empty-handed
  std::atomic<unsigned> sleepers_ = 0;

  base::Doorbell recall_;  // what the standby sleeps on while the program is polling
  std::atomic<bool> stopping_ = false;
  base::ReserveUser reserve_user_;
  std::thread standby_;
};

}  // namespace oriel::dataplane
