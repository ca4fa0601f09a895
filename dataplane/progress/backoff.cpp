#include "dataplane/progress/backoff.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <thread>
#include <utility>

namespace oriel::dataplane {

using namespace std::chrono_literals;

Backoff::Stage Backoff::stage_without_yields(Duration idle_time) noexcept {
  const bool spins = idle_time < spin_;
  const bool is_long = spins && idle_time >= shortest_spin;
  if (std::exchange(is_in_long_spin_, is_long) && !is_long)
    spin_ = std::clamp(spins ? spin_ * 2 : spin_ / 2, shortest_spin, longest_spin);
  return spins ? Stage::spin : Stage::sleep;
}

Duration Backoff::time_awake(Duration idle_time, Time now) noexcept {
  const Time last_event = now - idle_time;
  const bool is_long_idle = idle_time >= long_idle_time;
  if (std::exchange(was_long_idle_, is_long_idle) && !is_long_idle) traffic_began_ = last_event;
  return std::clamp<Duration>(last_event - traffic_began_, 100us, 2ms);
}

Backoff::Stage Backoff::stage(Duration idle_time, Time now) noexcept {
  if (always_spins_) return Stage::spin;
  if (!may_yield(now)) return stage_without_yields(idle_time);
  if (idle_time < 50us && !is_crowded() && !was_long_idle_) return Stage::spin;
  return idle_time < time_awake(idle_time, now) ? Stage::yield : Stage::sleep;
}

bool Backoff::idle(Duration idle_time, Time& now) noexcept {
  const Stage next = stage(idle_time, now);
  if (next == Stage::yield) yield(now);
  return next == Stage::sleep;
}

void Backoff::yield(Time& now) noexcept {
  std::this_thread::yield();
  const Time before = std::exchange(now, Clock::now());
  note_yield(before, now);
}

void Backoff::note_yield(Time before, Time after) noexcept {
  constexpr Duration two_switches = 1500ns;
  constexpr Duration time_slice = 700us;
  // The scheduler sometimes hands the core straight back although others are waiting.
  constexpr unsigned quick_yields_to_trust = 16;
  const Duration away = after - before;
  if (away >= two_switches) {
    crowding_ = quick_yields_to_trust;
  } else if (crowding_ != 0) {
    --crowding_;
  }
  if (away < time_slice) return;
  // Another yield may cost another slice, so yields are suspended for long enough to make that a
  // small share of the time. Long spins get a new trial at the same rate.
  no_yields_until_ = after + std::min<Duration>(16 * away, 100ms);
  spin_ = longest_spin;
  is_in_long_spin_ = false;
}

void ask_for_short_slices() noexcept {
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime = std::chrono::nanoseconds(100us).count();
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace oriel::dataplane
