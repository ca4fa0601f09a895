// The standby thread of the `caller` executor.
#include <pthread.h>

#include "base/thread.hpp"
#include "dataplane/progress/caller_executor.hpp"

namespace oriel::dataplane {

using namespace std::chrono_literals;

CallerExecutor::CallerExecutor(Runtime& runtime, bool with_standby,
                               std::function<void()> while_waiting)
    : engine_(runtime.engine()),
      doorbell_(runtime.doorbell()),
      is_rung_(runtime.rings_doorbell()),
      while_waiting_(std::move(while_waiting)),
      reserve_user_([this] {
        if (!lock_.is_held_by_this_thread()) return false;
        engine_.note_out_of_memory();
        return true;
      }) {
  if (!with_standby) return;
  standby_ = base::start_thread([this] { stand_by(); }, "oriel-standby");
}

CallerExecutor::~CallerExecutor() {
  if (!standby_.joinable()) return;
  stopping_.store(true, std::memory_order_relaxed);
  recall_.ring_surely();
  doorbell_.ring_surely();
  standby_.join();
}

// It arms the doorbell only while the program is away, so that senders pay for no other wakes.
void CallerExecutor::stand_by() {
  ask_for_short_slices();
  std::uint32_t polls_seen = 0;
  Time last_look = Clock::now();
  Time last_active = last_look;
  while (!stopping_.load(std::memory_order_relaxed)) {
    const Time now = Clock::now();
    const std::uint32_t polls = polls_.load(std::memory_order_relaxed);
    const std::uint32_t news = polls - std::exchange(polls_seen, polls);
    const bool is_spinning = news * 1us > now - std::exchange(last_look, now);
    const auto is_away = [&] {
      return sleepers_.load(std::memory_order_relaxed) == 0 && (news == 0 || looked_in_vain());
    };
    const auto nap_on = [&](base::Doorbell& bell, std::uint32_t ticket) {
      if (stopping_.load(std::memory_order_relaxed)) return;
      bell.sleep(ticket, longest_nap(now - last_active));
    };

    // A poll or two in a whole nap come from a thread that is itself asleep in a wait.
    if (news > 2) last_active = now;
    if (is_spinning) {
      std::this_thread::sleep_for(longest_nap({}));
    } else if (is_away()) {
      const Visit visit = fill_in();
      if (visit.moved) last_active = now;
      // Each wake costs a host library's messages some microseconds. Where any frame would ring,
      // the naps are therefore those of a long silence at once.
      if (!visit.moved && is_rung_ && while_waiting_) last_active = now - 1s;
      nap_on(doorbell_, visit.ticket);
    } else if (const std::uint32_t ticket = recall_.arm(); !is_away()) {
      nap_on(recall_, ticket);
    }
  }
}

bool CallerExecutor::looked_in_vain() const noexcept {
  return polls_.load(std::memory_order_relaxed) == vain_poll_.load(std::memory_order_relaxed);
}

// Stays a little after the last frame, and goes as soon as the program is back. Where the next
// frame would have to wait for a timer, it stays for the rest of the exchange.
CallerExecutor::Visit CallerExecutor::fill_in() {
  const Duration linger = is_rung_ ? 3us : 120us;
  constexpr Duration longest_stay = 2ms;
  lock_.lock_unbiased();
  const Time start = now_ = Clock::now();
  const auto may_stay = [&] { return now_ - start < longest_stay && !lock_.is_wanted(); };
  Visit visit;
  for (bool moved = engine_.poll(now_);;) {
    visit.moved |= moved;
    for (Time last_moved = now_; moved && now_ - last_moved < linger && may_stay();) {
      now_ = Clock::now();
      if (engine_.poll(now_)) last_moved = now_;
    }
    visit.ticket = doorbell_.arm();
    moved = false;
    for (unsigned left = is_rung_ ? looks_after_arming : 0; left > 0 && !moved; --left) {
      moved = engine_.poll(now_);
    }
    if (!moved || !may_stay()) break;
  }
  lock_.unlock(nullptr);
  return visit;
}

}  // namespace oriel::dataplane
