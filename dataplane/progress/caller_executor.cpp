// How the program's threads wait in the `caller` progress mode.
#include "dataplane/progress/caller_executor.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

constexpr unsigned most_spins = 32;

}  // namespace

bool CallerExecutor::poll_once() {
  now_ = Clock::now();
  return poll(/*is_computing=*/true);
}

CallerExecutor::Wait CallerExecutor::start_wait(Deadline deadline) {
  const bool is_test = deadline.when() <= now_;
  engine_.set_program_computing(is_test);
  engine_.transmit();
  return {.until = deadline.when(),
          .is_test = is_test,
          .spins = begin_polling(deadline) ? most_spins : 0};
}

CallerExecutor::Next CallerExecutor::pause(Wait& wait, bool moved, BiasedLock::Flag*& flag) {
  engine_.transmit();
  take_wires_back();
  const Time now = now_ = Clock::now();
  if (now >= wait.until) return Next::expire;
  if (while_waiting_) [[unlikely]]
    call_wait_hook(wait, flag);
  if (moved || !wait.last_moved) wait.last_moved = now;
  const Duration idle_time = now - *wait.last_moved;
  const Backoff::Stage stage = backoff_.stage(idle_time, now);
  wait.spins = 0;
  if (stage == Backoff::Stage::sleep && !while_waiting_) return Next::sleep;
  if (stage == Backoff::Stage::spin && !lock_.is_wanted()) {
    wait.spins = most_spins;
  } else if (!moved || lock_.is_wanted()) {
    const bool yields = backoff_.may_yield(now);
    unlock(flag);
    yields ? std::this_thread::yield() : std::this_thread::sleep_for(1us);
    const Time back = Clock::now();
    flag = lock_.lock();
    now_ = std::max(now_, back);
    if (yields) backoff_.note_yield(now, back);
  }
  return Next::poll;
}

// Calls the program's `while_waiting` hook. That may make a system call, so a reply that is only a
// round trip away is waited for first.
[[gnu::noinline]] void CallerExecutor::call_wait_hook(Wait& wait, BiasedLock::Flag*& flag) {
  constexpr Duration interval = 10us;
  if (!wait.last_hook_call) wait.last_hook_call = now_;
  if (now_ - *wait.last_hook_call < interval) return;
  wait.last_hook_call = now_;
  unlock(flag);
  while_waiting_();
  flag = lock_.lock();
}

}  // namespace oriel::dataplane
