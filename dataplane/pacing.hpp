// Whether a thread with nothing to do should spin, yield or sleep.
#pragma once

#include <algorithm>

#include "pools/basics.hpp"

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
/// whole time slice while a sleeper would be let back in, so it sleeps instead.
class Pacing {
 public:
  enum class Stage { spin, yield, sleep };

  /// `silence` is the time since anything last happened.
  [[nodiscard]] Stage stage(Duration silence, Time now) const noexcept;
  [[nodiscard]] bool may_yield(Time now) const noexcept { return now >= no_yields_until_; }
  [[nodiscard]] bool is_crowded() const noexcept { return crowding_ != 0; }

  /// Spins or yields once, keeping `now` up to date, or else says that it is time to sleep.
  [[nodiscard]] bool idle(Duration silence, Time& now) noexcept;
  void note_yield(Time before, Time after) noexcept;

 private:
  unsigned crowding_ = 0;  // quick yields to go until the core counts as this thread's own
  Time no_yields_until_;
};

/// Lets the calling thread, once woken, preempt a busy one rather than wait out its slice. Kernels
/// before Linux 6.12 ignore the request.
void ask_for_short_slices() noexcept;

}  // namespace oriel::dataplane
