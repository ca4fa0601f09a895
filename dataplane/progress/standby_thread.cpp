// The standby thread, which polls the engine while the program's threads do not.
#include "base/thread.hpp"
#include "dataplane/progress/caller_executor.hpp"

namespace oriel::dataplane {

using namespace std::chrono_literals;

CallerExecutor::CallerExecutor(Runtime& runtime, bool with_standby,
                               std::function<void()> while_waiting)
    : engine_(runtime.engine()),
      doorbell_(runtime.doorbell()),
      frames_ring_doorbell_(runtime.rings_doorbell()),
      while_waiting_(std::move(while_waiting)),
      reserve_user_([this] {
        if (!lock_.is_held_by_this_thread()) return false;
        engine_.note_out_of_memory();
        return true;
      }) {
  if (!with_standby) return;
  standby_ = base::start_thread([this] { run_standby(); }, "oriel-standby");
}

void CallerExecutor::stop_standby() noexcept {
  if (!standby_.joinable()) return;
  stopping_.store(true, std::memory_order_relaxed);
  standby_doorbell_.ring_surely();
  doorbell_.ring_surely();
  standby_.join();
}

// It arms the doorbell only while the program is away, so that senders pay for no needless wake-up.
void CallerExecutor::run_standby() {
  ask_for_short_slices();
  std::uint32_t polls_seen = 0;
  Time last_check = Clock::now();
  Time last_active = last_check;
  while (!stopping_.load(std::memory_order_relaxed)) {
    const Time now = Clock::now();
    const std::uint32_t polls = polls_.load(std::memory_order_relaxed);
    const std::uint32_t new_polls = polls - std::exchange(polls_seen, polls);
    const bool is_spinning = new_polls * 1us > now - std::exchange(last_check, now);
    const auto is_away = [&] {
      return sleepers_.load(std::memory_order_relaxed) == 0 &&
             (new_polls == 0 || was_last_poll_empty());
    };
    const auto sleep_on = [&](base::Doorbell& doorbell, std::uint32_t ticket) {
      if (stopping_.load(std::memory_order_relaxed)) return;
      doorbell.sleep(ticket, longest_sleep(now - last_active));
    };

    // One or two polls in a whole sleep come from a thread that is itself asleep in a wait.
    if (new_polls > 2) last_active = now;
    if (is_spinning) {
      std::this_thread::sleep_for(longest_sleep({}));
    } else if (is_away()) {
      const StandbyResult result = poll_as_standby();
      if (result.moved) last_active = now;
      // Each wake-up delays a host MPI's own messages by microseconds. If every frame rings the
      // doorbell anyway, go straight to the long sleeps.
      if (!result.moved && frames_ring_doorbell_ && while_waiting_) last_active = now - 1s;
      sleep_on(doorbell_, result.ticket);
    } else if (const std::uint32_t ticket = standby_doorbell_.arm(); !is_away()) {
      sleep_on(standby_doorbell_, ticket);
    }
  }
}

bool CallerExecutor::was_last_poll_empty() const noexcept {
  return polls_.load(std::memory_order_relaxed) == empty_poll_.load(std::memory_order_relaxed);
}

// Keeps polling for a short time after the last frame, and stops as soon as the program wants the
// lock. Without a doorbell the next frame would wait for a timer, so it polls for longer there.
CallerExecutor::StandbyResult CallerExecutor::poll_as_standby() {
  const Duration linger = frames_ring_doorbell_ ? 3us : 120us;
  constexpr Duration longest_hold = 2ms;
  lock_.lock_unbiased();
  const Time start = now_ = Clock::now();
  const auto may_hold = [&] { return now_ - start < longest_hold && !lock_.is_wanted(); };
  StandbyResult result;
  for (bool moved = engine_.poll(now_);;) {
    result.moved |= moved;
    for (Time last_moved = now_; moved && now_ - last_moved < linger && may_hold();) {
      now_ = Clock::now();
      if (engine_.poll(now_)) last_moved = now_;
    }
    result.ticket = doorbell_.arm();
    moved = false;
    for (unsigned left = frames_ring_doorbell_ ? polls_after_arming : 0; left > 0 && !moved;
         --left) {
      moved = engine_.poll(now_);
    }
    if (!moved || !may_hold()) break;
  }
  lock_.unlock(nullptr);
  return result;
}

}  // namespace oriel::dataplane
