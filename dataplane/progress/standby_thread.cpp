// The standby thread, which polls the engine while the program's threads do not.
#include "base/thread.hpp"
#include "dataplane/progress/caller_executor.hpp"

namespace oriel::dataplane {

using namespace std::chrono_literals;

CallerExecutor::CallerExecutor(Runtime& runtime, const Config& config)
    : engine_(runtime.engine()),
      is_shared_memory_only_(runtime.is_shared_memory_only()),
      while_waiting_(config.while_waiting),
      backoff_(config.spins),
      reserve_user_([this] {
        if (!lock_.is_held_by_this_thread()) return false;
        engine_.note_out_of_memory();
        return true;
      }) {
  wakeups_.descriptors.reserve(most_descriptors_in_a_node);
  if (!config.standby) return;
  standby_ = base::start_thread([this] { run_standby(); }, "oriel-standby");
}

void CallerExecutor::stop_standby() noexcept {
  if (!standby_.joinable()) return;
  stopping_.store(true, std::memory_order_relaxed);
  standby_sleep_.interrupt();
  standby_.join();
}

// A call on the biased path tells nobody that it has returned. So while the program is active, the
// standby naps, and looks at a counter to find out when it has left. It does not watch the wires
// then, or every frame would wake it.
void CallerExecutor::run_standby() {
  ask_for_short_slices();
  StandbyPolicy policy(Clock::now());
  for (std::uint32_t polls_seen = 0; !stopping_.load(std::memory_order_relaxed);) {
    const std::uint32_t polls = polls_.load(std::memory_order_relaxed);
    if (has_sleepers_.load(std::memory_order_relaxed)) {
      await_no_sleepers();
      policy.note_call(Clock::now());
    } else if (std::exchange(polls_seen, polls) != polls) {
      was_called_.store(false, std::memory_order_relaxed);
      policy.note_call(Clock::now());
      standby_sleep_.nap(nap_time);
    } else if (stand_in(policy)) {
      polls_seen = polls_.load(std::memory_order_relaxed);
    }
  }
}

// The leader of the sleepers looks after the engine. The end of a short wait should not have to
// call the standby back, so that first naps for a while. Then it watches nothing but its timer.
void CallerExecutor::await_no_sleepers() {
  constexpr int most_naps = 16;
  for (int naps = 0; naps < most_naps; ++naps) {
    if (!has_sleepers_.load(std::memory_order_relaxed)) return;
    if (standby_sleep_.nap(nap_time) == WireSleep::Cause::interrupt) return;
  }
  lock_.lock_unbiased();
  const bool has_leader = !sleepers_.empty();
  if (has_leader) standby_watch_.start({}, standby_sleep_.prepare());
  lock_.unlock(nullptr);
  if (has_leader) standby_sleep_.sleep(Clock::now(), {});
}

// Serves the engine, and then naps or watches the wires. Returns true after a watch that the
// program did not stop: any polls that it made meanwhile were too few to count.
bool CallerExecutor::stand_in(StandbyPolicy& policy) {
  constexpr Duration event_loops_turn = 100us;
  lock_.lock_unbiased();
  now_ = Clock::now();
  const bool was_called = was_called_.exchange(false, std::memory_order_relaxed);
  was_called ? policy.note_call(now_) : policy.note_absence();
  serve_as_standby(policy);
  if (lock_.is_wanted() || !sleepers_.empty() || !policy.should_watch(now_)) {
    lock_.unlock(nullptr);
    standby_sleep_.nap(nap_time);
    return false;
  }

  engine_.arm();
  if (poll_as_standby(policy)) {
    lock_.unlock(nullptr);
    return false;
  }
  wakeups_.clear();
  engine_.add_wakeups(wakeups_);
  standby_watch_.start(wakeups_, standby_sleep_.prepare());
  const Time now = now_;
  lock_.unlock(nullptr);

  const WireSleep::Cause cause = standby_sleep_.sleep(now, policy.idle_time(now));
  if (!standby_watch_.is_on()) return false;
  if (cause == WireSleep::Cause::wire && event_loop_.load(std::memory_order_relaxed) != nullptr) {
    standby_sleep_.nap(event_loops_turn);  // the same frame has woken the loop, if it was asleep
    return false;
  }
  return true;
}

// Keeps polling for about a round trip after the last frame, or longer if the next would have to
// wait for a timer. It stops as soon as the program wants the lock.
void CallerExecutor::serve_as_standby(StandbyPolicy& policy) {
  constexpr Duration longest_hold = 2ms;
  const Duration linger = is_shared_memory_only_                   ? 3us
                          : standby_sleep_.wakeups().needs_polling ? 120us
                                                                   : 30us;
  const Time start = now_;
  Time last_moved = start - linger;
  do {
    if (poll_as_standby(policy)) last_moved = now_;
    now_ = Clock::now();
  } while (now_ - last_moved < linger && now_ - start < longest_hold && !lock_.is_wanted());
}

// If frames are left to the standby, the program is not asleep in its event loop.
bool CallerExecutor::poll_as_standby(StandbyPolicy& policy) {
  const std::uint64_t received = engine_.frames_received();
  engine_.set_program_computing(true);
  if (!engine_.poll(now_)) return false;
  if (!sleepers_.empty()) step_sleepers();
  if (engine_.frames_received() != received) {
    policy.note_frame(now_);
    take_wires_back();
  }
  return true;
}

}  // namespace oriel::dataplane
