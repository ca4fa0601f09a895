// Whether a thread with nothing to do should spin, yield or sleep.
#pragma once

#include <algorithm>

#include "base/basics.hpp"

namespace oriel::dataplane {

/// The longest sleep between polls. After a long silence it grows, which keeps idle ranks cheap.
constexpr Duration longest_nap(Duration silence) noexcept {
  using namespace std::chrono_literals;
  return silence < 250ms ? 500us : 4ms;
}

/// For a waiter, whose news may come without a ring: it adds at most an eighth to the wait.
constexpr Duration nap(Duration silence) noexcept {
  return std::min(longest_nap(silence), silence / 8);
}

/// Learns from the length of a thread's yields who else wants its core. If others wait there too,
/// one of them may be the peer, so it yields at once. If one computes there, a yield gives away a
/// whole time slice, so it spins and then sleeps instead.
///
/// Even a sleeper may then wait out a slice to get the core back, and its peer soon sleeps for want
/// of it. So it spins for longer while that brings news, as it does from a peer that is running on
/// another core, and for less when it does not.
class Backoff {
 public:
  enum class Stage { spin, yield, sleep };

  /// `silence` is the time since anything last happened. Call it at each pause of a wait, from the
  /// first: a silence that starts again tells it that the last one has ended.
  [[nodiscard]] Stage stage(Duration silence, Time now) noexcept;
  [[nodiscard]] bool may_yield(Time now) const noexcept { return now >= no_yields_until_; }
  [[nodiscard]] bool is_crowded() const noexcept { return crowding_ != 0; }

  /// Spins or yields once, keeping `now` up to date, or else says that it is time to sleep.
  [[nodiscard]] bool idle(Duration silence, Time& now) noexcept;
  void note_yield(Time before, Time after) noexcept;

 private:
  static constexpr Duration shortest_spin = std::chrono::microseconds(10);
  static constexpr Duration longest_spin = 32 * shortest_spin;

  Stage stage_without_yields(Duration silence) noexcept;

  unsigned crowding_ = 0;  // quick yields to go until the core counts as this thread's own
  Time no_yields_until_;
  Duration spin_ = longest_spin;  // while there are no yields
  bool is_in_long_spin_ = false;  // one that has outlasted the shortest
};

/// Lets the calling thread, once woken, preempt a busy one rather than wait out its slice. Kernels
/// before Linux 6.12 ignore the request.
void ask_for_short_slices() noexcept;

}  // namespace oriel::dataplane
