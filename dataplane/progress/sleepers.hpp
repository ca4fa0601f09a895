// The program's threads that have gone to sleep in a wait.
#pragma once

#include <exception>

#include "base/doorbell.hpp"
#include "base/list.hpp"
#include "dataplane/progress/wire_sleep.hpp"

namespace oriel::dataplane {

/// Only the first, the *leader*, sleeps on the wires. Whoever holds the engine runs the sleepers'
/// steps for them, and wakes just those whose waits have ended. All calls need the engine.
class Sleepers {
 public:
  /// One wait. It borrows the step.
  class Sleeper {
   public:
    template <class Step>
    explicit Sleeper(Step& step) noexcept
        : step_(&step), run_([](void* own) { return (*static_cast<Step*>(own))(); }) {}

    [[nodiscard]] bool is_done() const noexcept { return outcome_ != Errc::would_block; }
    /// What the step last gave. Throws what it threw.
    [[nodiscard]] Errc outcome() const {
      if (failure_) std::rethrow_exception(failure_);
      return outcome_;
    }

    bool is_asleep = false;   ///< Its thread sets this while it does not hold the engine.
    base::Doorbell doorbell;  ///< What it sleeps on, unless it is the leader.

   private:
    friend class Sleepers;

    void* step_;
    Errc (*run_)(void*);
    Errc outcome_ = Errc::would_block;
    std::exception_ptr failure_;
    base::ListHook hook_;
  };

  [[nodiscard]] bool empty() const noexcept { return all_.empty(); }
  [[nodiscard]] bool is_leader(const Sleeper& one) const noexcept { return &one == &all_.front(); }
  [[nodiscard]] WireSleep& leaders_sleep() noexcept { return leaders_sleep_; }

  void add(Sleeper& sleeper) noexcept { all_.push_back(sleeper); }
  /// If it was the leader, the next one is woken to take over.
  void remove(Sleeper& sleeper) noexcept {
    const bool was_leader = is_leader(sleeper);
    sleeper.hook_.unlink();
    if (was_leader && !empty()) all_.front().doorbell.ring();
  }

  /// Steps each wait. Returns whether any has ended.
  bool step_all() noexcept {
    bool has_ended_any = false;
    // One wait's end may be what an earlier one waits for.
    while (step_each()) has_ended_any = true;
    return has_ended_any;
  }

 private:
  bool step_each() noexcept {
    bool has_ended_any = false;
    for (Sleeper& sleeper : all_) {
      if (sleeper.is_done()) continue;
      try {
        sleeper.outcome_ = sleeper.run_(sleeper.step_);
      } catch (...) {
        sleeper.failure_ = std::current_exception();
        sleeper.outcome_ = success;
      }
      if (!sleeper.is_done()) continue;
      has_ended_any = true;
      if (!sleeper.is_asleep) continue;
      is_leader(sleeper) ? leaders_sleep_.interrupt() : sleeper.doorbell.ring();
    }
    return has_ended_any;
  }

  base::List<Sleeper, &Sleeper::hook_> all_;
  WireSleep leaders_sleep_;
};

}  // namespace oriel::dataplane
