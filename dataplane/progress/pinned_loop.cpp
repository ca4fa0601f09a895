#include "dataplane/progress/pinned_loop.hpp"

#include <thread>

#include "base/heap.hpp"

namespace oriel::dataplane {

using namespace std::chrono_literals;

void PinnedLoop::run() {
  // The clock and the parked commands are slower than an empty poll, so most polls go without them.
  constexpr unsigned most_polls = 32;
  const base::ReserveUser reserve_user([this, thread = std::this_thread::get_id()] {
    if (std::this_thread::get_id() != thread) return false;
    engine_.note_out_of_memory();
    return true;
  });
  while (!stopping_.load(std::memory_order_relaxed)) {
    busy_ = false;
    for (unsigned left = backoff_.is_crowded() ? 1 : most_polls; left > 0 && !busy_; --left) {
      if (step_each(Commands::fresh)) step_burst();
      poll();
    }
    if (parked_ != 0) step_each(Commands::parked);
    now_ = Clock::now();
    if (busy_) {
      last_busy_ = now_;
      if (std::exchange(is_armed_, false)) sleep_.withdraw_invitation();
    } else {
      back_off();
    }
  }
}

void PinnedLoop::stop() noexcept {
  stopping_.store(true, std::memory_order_relaxed);
  sleep_.interrupt();
}

bool PinnedLoop::poll_for_caller() {
  poll();
  return std::exchange(moved_, false);
}

// Returns whether it stepped any. However many and slow they are, a poll is at most one step late.
bool PinnedLoop::step_each(Commands which) {
  if (now_ >= sweep_due_) [[unlikely]] {
    sweep_due_ = now_ + 1ms;
    slots_.forget_unused();
  }
  bool stepped = false;
  for (CommandSlot* slot : slots_.watched()) {
    if (which == Commands::parked ? !slot->is_parked : slot->is_parked || !slot->has_command()) {
      continue;
    }
    step(*slot);
    stepped = true;
    now_ = Clock::now();
    if (now_ >= poll_due_) poll();
  }
  return stepped;
}

void PinnedLoop::step(CommandSlot& slot) {
  Command& command = slot.queue.front();
  const bool was_parked = slot.is_parked;
  Errc outcome = success;
  try {
    outcome =
        command.step(command.closure, slot.reply.result, was_parked && now_ >= command.deadline);
  } catch (...) {
    slot.reply.failure = std::current_exception();
  }
  slot.is_parked = outcome == Errc::would_block;
  if (slot.is_parked) {
    engine_.transmit();
    if (was_parked) return;
    ++parked_;
  } else {
    if (slot.reply.outcome != outcome) slot.reply.outcome = outcome;  // spares a cache miss
    slot.queue.pop();
    slot.finished.ring_surely();
    if (was_parked) --parked_;
  }
  slot.was_used = busy_ = true;
}

// A poll sends whatever has been written. While commands follow each other closely and none waits
// for an answer, polls are therefore kept to those that are due, and small operations coalesce.
void PinnedLoop::step_burst() {
  constexpr std::size_t most_checks = 128;
  if (backoff_.is_crowded()) return;
  for (std::size_t checks = 0; checks < most_checks && parked_ == 0;) {
    checks =
        step_each(Commands::fresh) ? 0 : checks + std::max<std::size_t>(slots_.watched().size(), 1);
  }
}

void PinnedLoop::poll() {
  poll_due_ = now_ + 5us;
  const Engine::Activity activity = engine_.poll_while_idle(now_);
  if (activity == Engine::Activity::none) return;
  moved_ = true;
  if (activity == Engine::Activity::work) {
    busy_ = true;
  } else {
    is_armed_ = false;
  }
}

// The first call only arms the wires, so that a whole round runs before the sleep. A caller wakes
// the loop only for a slot that is not watched, so the empty slots are unwatched at the same time.
void PinnedLoop::back_off() {
  const Duration idle_time = now_ - last_busy_;
  if (!backoff_.idle(idle_time, now_)) return;
  if (!std::exchange(is_armed_, true)) {
    engine_.arm();
    sleep_.invite_interrupt();
    slots_.forget_empty();
    return;
  }
  transport::Wakeups& wakeups = sleep_.prepare();
  engine_.add_wakeups(wakeups);
  if (parked_ != 0) wakeups.add_deadline(std::min(first_deadline(), now_ + sleep_time(idle_time)));
  sleep_.sleep(now_, idle_time);
  is_armed_ = false;
  now_ = Clock::now();
}

Time PinnedLoop::first_deadline() {
  Time first = Time::max();
  for (CommandSlot* slot : slots_.watched()) {
    if (slot->is_parked) first = std::min(first, slot->queue.front().deadline);
  }
  return first;
}

}  // namespace oriel::dataplane
