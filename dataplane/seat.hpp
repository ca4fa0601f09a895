// Where an engine runs, and how the program's threads get it to do things.
#pragma once

#include <oriel/types.hpp>

#include "dataplane/caller_seat.hpp"
#include "dataplane/config.hpp"
#include "dataplane/member.hpp"

namespace oriel::dataplane {

/// A command is a callable that has the engine to itself while it runs. It may be copied once and
/// run on another thread, so it uses nothing thread-local and never calls the seat. What it throws
/// comes out of the seat's call.
class Seat {
 public:
  Seat(Member& member, const Config& config) : caller_(member.engine(), config.standby) {}

  /// Runs `act` once, and returns its result.
  template <class Act>
  auto call(Act act) {
    const CallerSeat::Turn turn(caller_);
    return act();
  }

  /// Runs `step` until it gives something other than `would_block`, and returns that. In between,
  /// the engine transmits and polls, and other commands run. At the deadline, though not before
  /// the second step, `expire` runs straight after a step and the result is `timed_out`.
  template <class Step, class Expire>
  Errc run(Deadline deadline, Step step, Expire expire) {
    CallerSeat::Turn turn(caller_);
    const Errc outcome = turn.wait(deadline, [&] {
      const Errc stepped = step();
      expired_ = stepped == Errc::would_block;
      return stepped;
    });
    if (expired_) expire();
    return outcome;
  }
  template <class Step>
  Errc run(Deadline deadline, Step step) {
    return run(deadline, step, [] {});
  }

  /// Has the engine poll once. Returns whether any frame moved.
  bool poll() { return CallerSeat::Turn(caller_).poll(); }

  /// Whether the engine polls while the program calls nothing.
  [[nodiscard]] bool polls_unasked() const noexcept { return caller_.has_standby(); }

  /// The engine, if this thread can have it for two plain stores. Else null.
  BiasedLock::Flag* try_as_favourite() noexcept { return caller_.lock().try_as_favourite(); }

  operator CallerSeat&() noexcept { return caller_; }

 private:
  CallerSeat caller_;
  bool expired_ = false;
};

}  // namespace oriel::dataplane
