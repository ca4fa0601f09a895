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
    for (unsigned left = pacing_.is_crowded() ? 1 : most_polls; left > 0 && !busy_; --left) {
      if (step_each(Commands::fresh)) follow_stream();
      poll();
    }
    if (parked_ != 0) step_each(Commands::parked);
    now_ = Clock::now();
    if (busy_) {
      last_busy_ = now_;
      ticket_.reset();
    } else {
      rest();
    }
  }
}

void PinnedLoop::stop() noexcept {
  stopping_.store(true, std::memory_order_relaxed);
  doorbell_.ring_surely();
}

bool PinnedLoop::poll_for_caller() {
  poll();
  return std::exchange(moved_, false);
}

// Returns whether there was any. However many and slow they are, a poll is at most one step late.
bool PinnedLoop::step_each(Commands which) {
  if (now_ >= sweep_due_) [[unlikely]] {
    sweep_due_ = now_ + 1ms;
    lanes_.forget_unused();
  }
  bool stepped = false;
  for (CommandSlot* lane : lanes_.watched()) {
    if (which == Commands::parked ? !lane->is_parked : lane->is_parked || !lane->has_command()) {
      continue;
    }
    step(*lane);
    stepped = true;
    now_ = Clock::now();
    if (now_ >= poll_due_) poll();
  }
  return stepped;
}

void PinnedLoop::step(CommandSlot& lane) {
  Command& command = lane.queue.front();
  const bool was_parked = lane.is_parked;
  Errc outcome = success;
  try {
    outcome =
        command.step(command.closure, lane.reply.result, was_parked && now_ >= command.deadline);
  } catch (...) {
    lane.reply.failure = std::current_exception();
  }
  lane.is_parked = outcome == Errc::would_block;
  if (lane.is_parked) {
    engine_.transmit();
    if (was_parked) return;
    ++parked_;
  } else {
    if (lane.reply.outcome != outcome) lane.reply.outcome = outcome;  // else the line stays put
    lane.queue.pop();
    lane.finished.ring_surely();
    if (was_parked) --parked_;
  }
  lane.was_used = busy_ = true;
}

// A poll sends whatever has been written. While commands follow each other closely and none waits
// for an answer, polls are therefore kept to those that are due, and small operations coalesce.
void PinnedLoop::follow_stream() {
  constexpr std::size_t most_looks = 128;
  if (pacing_.is_crowded()) return;
  for (std::size_t looks = 0; looks < most_looks && parked_ == 0;) {
    looks =
        step_each(Commands::fresh) ? 0 : looks + std::max<std::size_t>(lanes_.watched().size(), 1);
  }
}

void PinnedLoop::poll() {
  poll_due_ = now_ + 5us;
  if (engine_.poll(now_)) busy_ = moved_ = true;
}

// Between the arming and the sleep comes a whole round, which is the last look for news. A caller
// rings only for a lane that is not watched, so the lanes are forgotten once its ring would be
// heard.
void PinnedLoop::rest() {
  const Duration silence = now_ - last_busy_;
  if (!pacing_.idle(silence, now_)) return;
  if (!ticket_) {
    ticket_ = doorbell_.arm();
    lanes_.forget_empty();
    return;
  }
  const Time until = std::clamp(first_deadline(), now_, now_ + nap(silence));
  if (doorbell_.sleep(*ticket_, until - now_)) ticket_.reset();
  now_ = Clock::now();
}

Time PinnedLoop::first_deadline() {
  Time first = Time::max();
  for (CommandSlot* lane : lanes_.watched()) {
    if (lane->is_parked) first = std::min(first, lane->queue.front().deadline);
  }
  return first;
}

}  // namespace oriel::dataplane
