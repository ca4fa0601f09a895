// How the program's threads sleep in the `caller` progress mode: in a wait, or in an event loop.
#include "dataplane/progress/caller_executor.hpp"

namespace oriel::dataplane {

using namespace std::chrono_literals;

/// Tells a sleeper whether other threads are polling. If so, they get every frame first, and it
/// would only be woken in vain.
class CallerExecutor::PollMeter {
 public:
  PollMeter(const std::atomic<std::uint32_t>& polls, Time now) noexcept
      : polls_(polls), seen_(polls.load(std::memory_order_relaxed)), seen_at_(now), since_(now) {}

  /// Whether there have been frequent polls since the last call.
  bool measure(Time now) noexcept {
    constexpr Duration longest_gap = 25us;
    const std::uint32_t before = std::exchange(seen_, polls_.load(std::memory_order_relaxed));
    const bool is_polled = (seen_ - before) * longest_gap > now - std::exchange(seen_at_, now);
    if (!is_polled) since_ = now;
    return is_polled;
  }
  /// For how long the wires can be left to those threads. One that has only just begun may well
  /// stop at once.
  [[nodiscard]] Duration trusted_for() const noexcept {
    return std::clamp<Duration>(seen_at_ - since_, 10us, nap_time);
  }

 private:
  const std::atomic<std::uint32_t>& polls_;
  std::uint32_t seen_;
  Time seen_at_;
  Time since_;
};

void CallerExecutor::sleep(Wait& wait, Sleeper& self, BiasedLock::Flag*& flag) {
  const Time idle_since = wait.last_moved.value_or(now_);
  sleepers_idle_since_ =
      sleepers_.empty() ? idle_since : std::max(sleepers_idle_since_, idle_since);
  sleepers_.empty() ? standby_watch_.stop() : sleepers_.leaders_sleep().interrupt_if_invited();
  sleepers_.add(self);
  has_sleepers_.store(true, std::memory_order_relaxed);

  const auto must_wait = [&] { return !self.is_done() && now_ < wait.until; };
  while (must_wait() && !sleepers_.is_leader(self)) {
    const std::uint32_t ticket = self.doorbell.arm();
    sleep_unlocked(self, flag,
                   [&, left = wait.until - now_] { self.doorbell.sleep(ticket, left); });
  }
  for (PollMeter meter(polls_, now_); must_wait();) {
    if (!lead(self, meter, wait.until, flag)) continue;
    wait.last_moved.reset();
    break;
  }

  sleepers_.remove(self);
  if (!sleepers_.empty()) return;
  has_sleepers_.store(false, std::memory_order_relaxed);
  standby_watch_.stop();
}

// One sleep of the leader. Returns whether frames have begun to move, so that spinning is
// worthwhile again.
//
// A wait may end with no frame: a lock's holder dies, or a check for deadlock is due. So besides
// the engine's deadline there is `sleep_time`, which grows while nothing happens.
bool CallerExecutor::lead(Sleeper& self, PollMeter& meter, Time until, BiasedLock::Flag*& flag) {
  WireSleep& sleep = sleepers_.leaders_sleep();
  const Time now = now_;
  const Duration idle_time = now - sleepers_idle_since_;
  until = std::min(until, now + sleep_time(idle_time));
  const bool was_called = was_called_.exchange(false, std::memory_order_relaxed);

  if (meter.measure(now)) {
    until = std::min(until, now + polling_interval(idle_time));
    sleep_unlocked(self, flag, [&] {
      for (Time at = now; at < until;) {
        if (sleep.nap(std::min(meter.trusted_for(), until - at)) != WireSleep::Cause::timeout)
          break;
        if (at = Clock::now(); at < until && !meter.measure(at)) break;
      }
    });
    step_sleepers();
    return false;
  }

  take_wires_back();
  engine_.arm();
  const Engine::Activity activity = engine_.poll_while_idle(now);
  if (step_sleepers()) return false;
  if (activity != Engine::Activity::none) return activity == Engine::Activity::work;
  engine_.add_wakeups(sleep.prepare());
  // Another thread's call may leave work behind. Its first interrupts the sleep, and while they go
  // on, the leader looks after each nap.
  if (was_called) {
    until = std::min(until, now + nap_time);
  } else {
    sleep.invite_interrupt();
  }
  WireSleep::Cause cause{};
  sleep_unlocked(self, flag, [&] { cause = sleep.sleep(now, idle_time, until); });
  if (cause != WireSleep::Cause::wire) return false;
  // If the frames end another thread's wait, it is for that thread to spin.
  return engine_.poll_while_idle(now_) == Engine::Activity::work && !step_sleepers();
}

template <class Sleep>
void CallerExecutor::sleep_unlocked(Sleeper& self, BiasedLock::Flag*& flag, Sleep sleep) {
  self.is_asleep = true;
  lock_.unlock(flag);
  sleep();
  flag = lock_.lock();
  self.is_asleep = false;
  now_ = Clock::now();
}

[[gnu::noinline]] bool CallerExecutor::step_sleepers() noexcept {
  const bool has_ended_any = sleepers_.step_all();
  engine_.transmit();
  return has_ended_any;
}

// A thread that watches the wires has revoked the bias, so the next call comes this way. If that
// call has left the engine nothing to do, the watcher need not hear of it. But it must hear of one
// before the lock is biased again.
[[gnu::noinline]] void CallerExecutor::unlock_and_tell_watcher() noexcept {
  WireSleep& leader = sleepers_.leaders_sleep();
  const bool has_leader = !sleepers_.empty();
  if (has_leader) step_sleepers();
  const bool is_watched = has_leader ? leader.invites_interrupt() : standby_watch_.is_on();
  const bool is_eventful = !is_watched || !engine_.is_idle() ||
                           ++uneventful_calls_ % (BiasedLock::streak_to_bias / 2) == 0;
  if (is_eventful) was_called_.store(true, std::memory_order_relaxed);
  if (is_eventful && !has_leader) standby_watch_.stop();
  lock_.unlock(nullptr);
  if (is_eventful && has_leader) leader.interrupt_if_invited();
}

// Frames that came before the wires were armed announce nothing, so they must all be taken first.
// Taking one may disarm its wire. If they never stop, the standby goes on with them.
void CallerExecutor::lend_wires(QueueDescriptor& queue) {
  constexpr int most_polls = 16;
  if (!sleepers_.empty()) return;
  for (int polls = 0; polls < most_polls; ++polls) {
    engine_.arm();
    if (!poll(/*is_computing=*/false)) break;
  }
  // Any one of the loop's queues can stand for the wires.
  if (event_loop_.load(std::memory_order_relaxed) == nullptr)
    event_loop_.store(&queue, std::memory_order_relaxed);
  wakeups_.clear();
  engine_.add_wakeups(wakeups_);
  event_loop_.load(std::memory_order_relaxed)->watch_wires(wakeups_);
  standby_watch_.stop();  // the timers stay its job, and it naps for them
}

}  // namespace oriel::dataplane
