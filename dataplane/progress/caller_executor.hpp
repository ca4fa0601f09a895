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
#include "dataplane/progress/queue_descriptor.hpp"
#include "dataplane/progress/sleepers.hpp"
#include "dataplane/progress/standby_policy.hpp"
#include "dataplane/progress/standby_watch.hpp"

namespace oriel::dataplane {

/// While no thread polls, one *watcher* sleeps on the wires: the leader of the threads that sleep
/// in a wait, or else the standby thread. The program's event loop can borrow that job.
class CallerExecutor {
 public:
  CallerExecutor(Runtime& runtime, const Config& config);
  ~CallerExecutor() { stop_standby(); }

  BiasedLock& lock() noexcept { return lock_; }
  /// Joins the standby thread, if one runs.
  void stop_standby() noexcept;
  [[nodiscard]] bool has_standby() const noexcept { return standby_.joinable(); }
  /// Has the watcher let go of the wires' descriptors. Needs the engine.
  void interrupt_watcher() noexcept {
    standby_watch_.stop();
    sleepers_.leaders_sleep().interrupt();
  }
  /// Needs the engine. Empties the descriptor that an event loop sleeps on of the wires' own.
  void take_wires_back() noexcept {
    if (event_loop_.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
      event_loop_.exchange(nullptr, std::memory_order_relaxed)->forget_wires();
  }

  /// See `Executor::await_frame`. Nothing else is polled meanwhile, so beside a network it gives up
  /// sooner.
  [[gnu::always_inline]] bool await_frame(const transport::ShmConnection& from,
                                          Deadline deadline) noexcept {
    if (!lock_.is_biased()) return false;
    const int looks = !begin_polling(deadline) ? 0 : is_shared_memory_only_ ? 2048 : 256;
    // Frames that wait behind this one are not served, so the standby must not be kept away.
    if (!from.has_frame()) count_poll();
    return engine_.await_frame(from, now_, looks);
  }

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
      flag_ != nullptr ? BiasedLock::lower(*flag_) : executor_.unlock_and_tell_watcher();
    }

    bool poll() {
      executor_.take_wires_back();
      return executor_.poll_once();
    }
    void poll_in_passing() {
      executor_.engine_.note_local_work();
      poll();
    }
    /// See `Executor::poll_queue`.
    template <class Take>
    std::size_t poll_queue(QueueDescriptor& queue, Take take) {
      queue.set_deferring(true);
      executor_.poll_once();
      std::size_t count = take();
      if (count == 0 && queue.exists()) {
        executor_.lend_wires(queue);
        count = take();
      }
      queue.set_deferring(false);
      return count;
    }

    /// The rest of `Executor::run`, after a first step that gave `would_block`.
    template <class Step, class Expire>
    [[gnu::noinline]] Errc keep_waiting(Deadline deadline, Step step, Expire expire) {
      for (Wait wait = executor_.start_wait(deadline);;) {
        // The clock and the step are slower than an empty poll, so most polls go without them.
        const bool moved = executor_.poll(wait.is_test, wait.spins);
        const Errc outcome = step();
        if (outcome != Errc::would_block) return outcome;
        const Next next = executor_.pause(wait, moved, flag_);
        if (next == Next::expire) break;
        if (next == Next::sleep) [[unlikely]] {
          Sleeper sleeper(step);
          executor_.sleep(wait, sleeper, flag_);
          if (sleeper.is_done()) return sleeper.outcome();
        }
      }
      expire();
      return Errc::timed_out;
    }

   private:
    CallerExecutor& executor_;
    BiasedLock::Flag* flag_;
  };

 private:
  using Sleeper = Sleepers::Sleeper;
  class PollMeter;

  enum class Next { poll, sleep, expire };

  struct Wait {
    Time until;
    bool is_test = false;  // its deadline had passed from the start
    unsigned spins = 0;
    std::optional<Time> last_moved{};
    std::optional<Time> last_hook_call{};
  };

  /// Takes the wires over from any watcher, and returns whether a wait may spin.
  ///
  /// Shared memory may answer faster than the clock can be read, and measures no round trips. So
  /// there the clock is read only often enough for the timers.
  [[gnu::always_inline]] bool begin_polling(Deadline deadline) noexcept {
    take_wires_back();
    standby_watch_.stop();
    if (!is_shared_memory_only_ || ++waits_ % 64 == 0) now_ = Clock::now();
    return now_ < deadline.when() && !backoff_.is_crowded();
  }
  void count_poll() noexcept {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  [[gnu::always_inline]] bool poll(bool is_computing, unsigned spins = 0) {
    count_poll();
    engine_.set_program_computing(is_computing);
    const bool moved = engine_.spin(now_, spins);
    if (moved && !sleepers_.empty()) [[unlikely]]
      step_sleepers();
    return moved;
  }
  bool poll_once();
  Wait start_wait(Deadline deadline);
  /// Spins or yields, and lets other threads take the lock meanwhile.
  Next pause(Wait& wait, bool moved, BiasedLock::Flag*& flag);
  void call_wait_hook(Wait& wait, BiasedLock::Flag*& flag);
  void unlock(BiasedLock::Flag* flag) noexcept {
    flag != nullptr ? BiasedLock::lower(*flag) : unlock_and_tell_watcher();
  }

  // In caller_sleep.cpp.

  /// Returns when the wait has ended, its deadline has passed, or frames move.
  void sleep(Wait& wait, Sleeper& self, BiasedLock::Flag*& flag);
  bool lead(Sleeper& self, PollMeter& meter, Time until, BiasedLock::Flag*& flag);
  template <class Sleep>
  void sleep_unlocked(Sleeper& self, BiasedLock::Flag*& flag, Sleep sleep);
  /// Returns whether any of their waits has ended.
  bool step_sleepers() noexcept;
  void unlock_and_tell_watcher() noexcept;
  void lend_wires(QueueDescriptor& queue);

  // In standby_thread.cpp.

  void run_standby();
  void await_no_sleepers();
  bool stand_in(StandbyPolicy& policy);
  void serve_as_standby(StandbyPolicy& policy);
  bool poll_as_standby(StandbyPolicy& policy);

  BiasedLock lock_;
  Engine& engine_;
  const bool is_shared_memory_only_;
  const std::function<void()> while_waiting_;

  // Under the lock.
  Time now_ = Clock::now();
  unsigned waits_ = 0;
  unsigned uneventful_calls_ = 0;
  Backoff backoff_;
  Time sleepers_idle_since_;    // the latest such time of any
  transport::Wakeups wakeups_;  // kept for its memory

  // Written under the lock, and read by a watcher without it.
  std::atomic<std::uint32_t> polls_ = 0;  // by the program's threads, while awake
  std::atomic<bool> was_called_ = false;  // since the watcher last looked, which clears it
  std::atomic<bool> has_sleepers_ = false;
  std::atomic<QueueDescriptor*> event_loop_ = nullptr;  // the queue that has borrowed the wires

  Sleepers sleepers_;
  StandbyWatch standby_watch_;
  WireSleep standby_sleep_;
  std::atomic<bool> stopping_ = false;
  base::ReserveUser reserve_user_;
  std::thread standby_;
};

}  // namespace oriel::dataplane
