// How the program's threads wait in the `caller` executor.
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
  note_vain_look();
  return false;
}

// Shared memory may answer sooner than the clock can be read, and measures no round trips, so there
// the time need only be fresh enough for the timers.
CallerExecutor::Wait CallerExecutor::start_wait(Deadline deadline) {
  engine_.transmit();
  if (!is_rung_ || ++waits_ % 64 == 0) now_ = Clock::now();
  const bool spins = now_ < deadline.when() && !pacing_.is_crowded();
  return {.until = deadline.when(), .spins = spins ? most_spins : 0};
}

bool CallerExecutor::pause(Wait& wait, bool moved, BiasedLock::Flag*& flag) {
  engine_.transmit();
  if (moved && sleepers_.load(std::memory_order_relaxed) != 0) doorbell_.ring();
  const Time now = now_ = Clock::now();
  if (now >= wait.until) {
    if (!moved) note_vain_look();
    return false;
  }
  if (while_waiting_) [[unlikely]]
    share_wait(wait, flag);
  if (moved || !wait.last_moved)
    wait = {.until = wait.until, .last_moved = now, .last_shared = wait.last_shared};
  const Duration silence = now - *wait.last_moved;
  const Backoff::Stage stage = pacing_.stage(silence, now);
  wait.spins = 0;
  if (stage == Backoff::Stage::sleep && !while_waiting_) {
    sleep(wait, std::min(nap(silence), wait.until - now), flag);
  } else if (stage == Backoff::Stage::spin && !lock_.is_wanted()) {
    wait.spins = most_spins;
  } else if (!moved || lock_.is_wanted()) {
    const bool yields = pacing_.may_yield(now);
    lock_.unlock(flag);
    yields ? std::this_thread::yield() : std::this_thread::sleep_for(1us);
    const Time back = Clock::now();
    flag = lock_.lock();
    now_ = std::max(now_, back);
    if (yields) pacing_.note_yield(now, back);
  }
  return true;
}

// The other library may make a system call, so a reply that is only a round trip away goes first.
[[gnu::noinline]] void CallerExecutor::share_wait(Wait& wait, BiasedLock::Flag*& flag) {
  constexpr Duration interval = 10us;
  if (!wait.last_shared) wait.last_shared = now_;
  if (now_ - *wait.last_shared < interval) return;
  wait.last_shared = now_;
  lock_.unlock(flag);
  while_waiting_();
  flag = lock_.lock();
}

// Between the arming and the sleep come polls and a step, which are the last look for news. A ring
// that brought this thread nothing means that another is using the engine. Its senders must not pay
// for a wake each time, so the next nap is a deaf one, and longer the more often that happens.
void CallerExecutor::sleep(Wait& wait, Duration longest, BiasedLock::Flag*& flag) {
  const bool is_deaf = std::exchange(wait.was_rung, false);
  if (!is_deaf && !wait.ticket) {
    wait.ticket = doorbell_.arm();
    wait.spins = looks_after_arming;
    return;
  }
  add(sleepers_, 1);
  lock_.unlock(flag);
  if (is_deaf) {
    wait.futile_rings = std::min(wait.futile_rings + 1, 10U);
    std::this_thread::sleep_for(std::min<Duration>(longest, 5us * (1 << wait.futile_rings)));
  } else if (doorbell_.sleep(*wait.ticket, longest)) {
    wait.ticket.reset();
    wait.was_rung = true;
  } else {
    wait.futile_rings = 0;
  }
  flag = lock_.lock();
  add(sleepers_, -1);
  now_ = Clock::now();
}

// This turn may have finished what they wait for. Whoever comes after a sleeper is not the
// favourite, so the favourite's path needs no such check.
[[gnu::noinline]] void CallerExecutor::unlock_and_tell_sleepers() noexcept {
  const bool has_sleepers = sleepers_.load(std::memory_order_relaxed) != 0;
  lock_.unlock(nullptr);
  if (has_sleepers) doorbell_.ring();
}

// An event loop looks, finds nothing, and goes to sleep on a descriptor.
void CallerExecutor::note_vain_look() noexcept {
  if (!is_rung_) return;
  vain_poll_.store(polls_.load(std::memory_order_relaxed), std::memory_order_relaxed);
  recall_.ring();
}

}  // namespace oriel::dataplane
