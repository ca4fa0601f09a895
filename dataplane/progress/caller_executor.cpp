// How the program's threads wait in the `caller` progress mode.
#include "dataplane/progress/caller_executor.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

constexpr unsigned most_spins = 32;

void add(std::atomic<unsigned>& count, int change) noexcept {
  count.store(count.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
}

}  // namespace

bool CallerExecutor::poll_once() {
  now_ = Clock::now();
  if (poll()) return true;
  note_empty_poll();
  return false;
}

// Shared memory may answer faster than the clock can be read, and measures no round trips. So there
// the clock is read only often enough for the timers.
CallerExecutor::Wait CallerExecutor::start_wait(Deadline deadline) {
  engine_.transmit();
  if (!frames_ring_doorbell_ || ++waits_ % 64 == 0) now_ = Clock::now();
  const bool spins = now_ < deadline.when() && !backoff_.is_crowded();
  return {.until = deadline.when(), .spins = spins ? most_spins : 0};
}

bool CallerExecutor::pause(Wait& wait, bool moved, BiasedLock::Flag*& flag) {
  engine_.transmit();
  if (moved && sleepers_.load(std::memory_order_relaxed) != 0) doorbell_.ring();
  const Time now = now_ = Clock::now();
  if (now >= wait.until) {
    if (!moved) note_empty_poll();
    return false;
  }
  if (while_waiting_) [[unlikely]]
    call_wait_hook(wait, flag);
  if (moved || !wait.last_moved)
    wait = {.until = wait.until, .last_moved = now, .last_hook_call = wait.last_hook_call};
  const Duration idle_time = now - *wait.last_moved;
  const Backoff::Stage stage = backoff_.stage(idle_time, now);
  wait.spins = 0;
  if (stage == Backoff::Stage::sleep && !while_waiting_) {
    sleep(wait, std::min(sleep_time(idle_time), wait.until - now), flag);
  } else if (stage == Backoff::Stage::spin && !lock_.is_wanted()) {
    wait.spins = most_spins;
  } else if (!moved || lock_.is_wanted()) {
    const bool yields = backoff_.may_yield(now);
    lock_.unlock(flag);
    yields ? std::this_thread::yield() : std::this_thread::sleep_for(1us);
    const Time back = Clock::now();
    flag = lock_.lock();
    now_ = std::max(now_, back);
    if (yields) backoff_.note_yield(now, back);
  }
  return true;
}

// Calls the program's `while_waiting` hook. That may make a system call, so a reply that is only a
// round trip away is waited for first.
[[gnu::noinline]] void CallerExecutor::call_wait_hook(Wait& wait, BiasedLock::Flag*& flag) {
  constexpr Duration interval = 10us;
  if (!wait.last_hook_call) wait.last_hook_call = now_;
  if (now_ - *wait.last_hook_call < interval) return;
  wait.last_hook_call = now_;
  lock_.unlock(flag);
  while_waiting_();
  flag = lock_.lock();
}

// The first call only arms the doorbell, so that the caller polls and steps once more before it
// sleeps. A wake-up that brings this thread nothing means that the frames are another thread's.
// Their senders should not pay for a futex wake each time, so the next sleep ignores the doorbell,
// and grows with each such wake-up.
void CallerExecutor::sleep(Wait& wait, Duration longest, BiasedLock::Flag*& flag) {
  const bool ignores_doorbell = std::exchange(wait.was_woken, false);
  if (!ignores_doorbell && !wait.ticket) {
    wait.ticket = doorbell_.arm();
    wait.spins = polls_after_arming;
    return;
  }
  add(sleepers_, 1);
  lock_.unlock(flag);
  if (ignores_doorbell) {
    wait.spurious_wakeups = std::min(wait.spurious_wakeups + 1, 10U);
    std::this_thread::sleep_for(std::min<Duration>(longest, 5us * (1 << wait.spurious_wakeups)));
  } else if (doorbell_.sleep(*wait.ticket, longest)) {
    wait.ticket.reset();
    wait.was_woken = true;
  } else {
    wait.spurious_wakeups = 0;
  }
  flag = lock_.lock();
  add(sleepers_, -1);
  now_ = Clock::now();
}

// The command that just ran may have finished what a sleeper waits for. A sleeper has revoked any
// bias, so the biased path needs no such check.
[[gnu::noinline]] void CallerExecutor::unlock_and_wake_sleepers() noexcept {
  const bool has_sleepers = sleepers_.load(std::memory_order_relaxed) != 0;
  lock_.unlock(nullptr);
  if (has_sleepers) doorbell_.ring();
}

// After an empty poll, an event loop may go to sleep on a descriptor. The standby must take over.
void CallerExecutor::note_empty_poll() noexcept {
  if (!frames_ring_doorbell_) return;
  empty_poll_.store(polls_.load(std::memory_order_relaxed), std::memory_order_relaxed);
  standby_doorbell_.ring();
}

}  // namespace oriel::dataplane
