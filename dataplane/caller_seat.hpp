// The `caller` seat: the program's threads poll the engine, and a standby thread fills in for them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <oriel/types.hpp>
#include <thread>

#include "dataplane/biased_lock.hpp"
#include "dataplane/engine.hpp"

namespace oriel::dataplane {

class CallerSeat {
 public:
  CallerSeat(Engine& engine, bool with_standby);
  CallerSeat(const CallerSeat&) = delete;
  CallerSeat& operator=(const CallerSeat&) = delete;
  ~CallerSeat();

  BiasedLock& lock() noexcept { return lock_; }
  [[nodiscard]] bool has_standby() const noexcept { return standby_.joinable(); }

  /// A thread's exclusive use of the engine.
  class Turn {
   public:
    explicit Turn(CallerSeat& seat) noexcept : seat_(seat), flag_(seat.lock_.lock()) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { seat_.lock_.unlock(flag_); }

    bool poll() { return seat_.poll(Clock::now()); }
    void transmit() { seat_.engine_.transmit(); }

    /// Polls until `check` gives something other than `would_block`, and returns that or
    /// `timed_out`. Other threads get turns between the checks.
    template <class Check>
    Errc wait(Deadline deadline, Check check) {
      const Errc outcome = check();
      return outcome != Errc::would_block ? outcome : keep_waiting(deadline, check);
    }

   private:
    template <class Check>
    [[gnu::noinline]] Errc keep_waiting(Deadline deadline, Check& check) {
      transmit();
      for (Pace pace(deadline);;) {
        // The clock and `check` are slower than an empty poll, so most polls go without them.
        bool moved = seat_.poll(pace.now);
        for (unsigned spins = pace.spins; !moved && spins > 0; --spins)
          moved = seat_.poll(pace.now);
        const Errc outcome = check();
        if (outcome != Errc::would_block) return outcome;
        if (!pause(pace, moved)) return Errc::timed_out;
      }
    }

    struct Pace {
      static constexpr unsigned most_spins = 32;

      explicit Pace(Deadline deadline) noexcept : until(deadline.when()) {}

      Time until;
      Time now = Clock::now();
      Time last_moved = now;
      unsigned spins = now < until ? most_spins : 0;
    };

    bool pause(Pace& pace, bool moved);

    CallerSeat& seat_;
    BiasedLock::Flag* flag_;
  };

 private:
  bool poll(Time now) {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return engine_.poll(now);
  }
  void stand_by();
  bool fill_in();

  BiasedLock lock_;
  Engine& engine_;
  std::atomic<std::uint32_t> polls_ = 0;  // by the program; written under the lock
  bool core_is_shared_ = false;

  std::mutex stop_mutex_;
  std::condition_variable stop_signal_;
  bool stopping_ = false;
  std::thread standby_;
};

}  // namespace oriel::dataplane
