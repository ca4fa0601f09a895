// Whether a thread with nothing to do should spin, yield or sleep.
#pragma once

#include <algorithm>

#include "base/basics.hpp"

namespace oriel::dataplane {

/// The sleep of a thread that leaves the engine to others, and must notice when they stop.
inline constexpr Duration nap_time = std::chrono::microseconds(500);
/// After so long with nothing to do, an engine is taken to be out of use.
inline constexpr Duration long_idle_time = std::chrono::milliseconds(250);

/// The longest sleep between polls, where nothing can wake the sleeper.
constexpr Duration polling_interval(Duration idle_time) noexcept {
  return idle_time < long_idle_time ? nap_time : 8 * nap_time;
}

/// The longest sleep of a waiter, whose event may come with no frame. It adds at most an eighth to
/// the wait.
constexpr Duration sleep_time(Duration idle_time) noexcept { return idle_time / 8; }

/// Infers from the length of a thread's yields who shares its core. If other waiters do, one of
/// them may be the peer, so it yields at once. If a busy thread does, a yield gives away a whole
/// time slice, so it spins and then sleeps instead.
///
/// In that case a woken thread may wait a whole slice for the core, which soon puts its peer to
/// sleep too. So the spin grows while spinning succeeds, as it does with a peer that is running on
/// another core, and shrinks while it does not.
///
/// A frame that ends a long idle time may be only a keepalive. So from then on, a thread stays
/// awake only for about as long as the traffic has lasted.
class Backoff {
 public:
  enum class Stage { spin, yield, sleep };

  /// With `always_spins`, the stage is always `spin`.
  explicit Backoff(bool always_spins = false) noexcept : always_spins_(always_spins) {}

  /// `idle_time` is the time since anything last happened. Call it at each pause of a wait, from
  /// the first: an idle time that starts again is how it learns that a spin has succeeded.
  [[nodiscard]] Stage stage(Duration idle_time, Time now) noexcept;
  [[nodiscard]] bool may_yield(Time now) const noexcept { return now >= no_yields_until_; }
  [[nodiscard]] bool is_crowded() const noexcept { return crowding_ != 0; }

  /// Spins or yields once, keeping `now` up to date, or else says that it is time to sleep.
  [[nodiscard]] bool idle(Duration idle_time, Time& now) noexcept;
  /// Yields, and updates `now`.
  void yield(Time& now) noexcept;
  void note_yield(Time before, Time after) noexcept;

 private:
  static constexpr Duration shortest_spin = std::chrono::microseconds(10);
  static constexpr Duration longest_spin = 32 * shortest_spin;

  Stage stage_without_yields(Duration idle_time) noexcept;
  Duration time_awake(Duration idle_time, Time now) noexcept;

  bool always_spins_;
  bool was_long_idle_ = false;
  Time traffic_began_;     // the end of the last long idle time
  unsigned crowding_ = 0;  // quick yields to go until the core counts as this thread's own
  Time no_yields_until_;
  Duration spin_ = longest_spin;  // while there are no yields
  bool is_in_long_spin_ = false;  // one that has outlasted the shortest
};

/// Lets the calling thread, once woken, preempt a busy one rather than wait out its slice. Kernels
/// before Linux 6.12 ignore the request.
void ask_for_short_slices() noexcept;

}  // namespace oriel::dataplane
