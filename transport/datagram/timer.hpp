// A one-shot timer for code that does not always know the time.
#pragma once

#include "base/basics.hpp"

namespace oriel::transport {

/// Frames are written between polls, when the engine has no current time. So a timer is not armed
/// by the event that calls for it, but by the first tick that asks whether it has expired.
class Timer {
 public:
  /// Arms the timer for `now + delay` if it is stopped. Once expired, it stays so until stopped.
  [[nodiscard]] bool has_expired(Time now, Duration delay) noexcept {
    if (deadline_ == Time()) deadline_ = now + delay;
    return now >= deadline_;
  }
  /// `Time::max()` while it is stopped.
  [[nodiscard]] Time deadline() const noexcept {
    return deadline_ != Time() ? deadline_ : Time::max();
  }
  void set(Time deadline) noexcept { deadline_ = deadline; }
  void stop() noexcept { deadline_ = Time(); }

 private:
  Time deadline_;  // the clock's epoch while stopped
};

}  // namespace oriel::transport
