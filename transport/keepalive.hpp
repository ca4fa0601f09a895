// The keepalive timer: when to ping a silent peer, and when to declare it dead.
#pragma once

#include <algorithm>

#include "base/basics.hpp"

namespace oriel::transport {

/// After a quarter of the timeout in silence, pings are spread over another half of it. It gives up
/// after a number of pings and not at a deadline, so a pause in this side's own polling cannot make
/// the peer seem dead.
class Keepalive {
 public:
  enum class Step { wait, ping, give_up };

  [[nodiscard]] bool is_on() const noexcept { return steps_left_ != 0; }

  /// The peer has shown a sign of life.
  void hear(Time now) noexcept {
    heard_at_ = now;
    steps_left_ = 0;
  }
  /// Starts the pings if the silence is long enough. Returns whether this call did.
  bool begin_if_due(Time now, Duration timeout) noexcept {
    if (is_on() || now - heard_at_ < timeout / 4) return false;
    steps_left_ = pings + 1;
    step_at_ = now;
    return true;
  }
  Step on_tick(Time now, Duration timeout) noexcept {
    if (!is_on() || now < step_at_) return Step::wait;
    step_at_ = std::max(step_at_ + timeout / (2 * pings), now);
    if (--steps_left_ != 0) return Step::ping;
    heard_at_ = now;
    return Step::give_up;
  }

 private:
  static constexpr int pings = 32;

  Time heard_at_;
  Time step_at_;
  int steps_left_ = 0;
};

}  // namespace oriel::transport
