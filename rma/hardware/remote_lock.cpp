#include "rma/hardware/remote_lock.hpp"

#include <algorithm>

namespace oriel::rma {

void RemoteLock::ask(RemoteAddress words, LockKind kind, Rank rank) noexcept {
  stage_ = Stage::wanted;
  gate_ = words;
  repairs_ = kind == LockKind::repairing;
  kind_ = repairs_ ? LockKind::exclusive : kind;
  mine_ = kind_ == LockKind::exclusive ? LockWords::writer(rank) : LockWords::reader;
  mends_ = is_counted_ = was_contended_ = has_overtaken_ = is_cancelled_ = answer_.was_refused =
      false;
}

Errc RemoteLock::advance(Queue& queue, Time now) noexcept {
  if (stage_ == Stage::held) return success;
  if (answer_.was_refused) return Errc::window_freed;
  if (answer_.pending != 0 || !queue.has_room()) return Errc::would_block;
  switch (stage_) {
    case Stage::wanted:
      if (is_cancelled_) return leave(queue, 0);
      kind_ == LockKind::exclusive ? queue.compare_swap(gate_, 0, mine_, &seen_.gate, answer_)
                                   : queue.fetch_add(gate_, mine_, &seen_.gate, answer_);
      stage_ = Stage::trying;
      break;
    case Stage::trying:
      changed_at_ = now;
      return on_first_answer(queue);
    case Stage::joining:
    case Stage::looking:
      return on_look(queue, now);
    case Stage::pausing:
      if (now >= look_at_) look(queue, Stage::looking);
      break;
    case Stage::taking:
      if (seen_.gate != expected_gate_) {
        look(queue, Stage::looking);
        break;
      }
      serve_next(queue);
      return enter(queue);
    case Stage::leaving:
      if (seen_.next_ticket == ticket_ + 1) return leave(queue, LockWords::waiter);
      look(queue, Stage::looking);
      break;
    case Stage::free:
    case Stage::held:
      break;
  }
  return Errc::would_block;
}

// The gate was last seen with no writer but this one, so nobody can have torn or mended it since.
Errc RemoteLock::enter(Queue& queue) noexcept {
  stage_ = Stage::held;
  if (repairs_ || (seen_.gate & LockWords::torn) == 0) return success;
  release(queue);
  return Errc::owner_died;
}

Errc RemoteLock::on_first_answer(Queue& queue) noexcept {
  const bool writes = kind_ == LockKind::exclusive;
  is_counted_ = !writes && (kind_ == LockKind::overtaking || seen_.waiters() == 0);
  has_overtaken_ = is_counted_ && seen_.waiters() != 0;
  if (writes ? seen_.gate == 0 : is_counted_ && !seen_.has_writer()) return enter(queue);
  was_contended_ = true;
  if (!is_counted_) {
    queue.fetch_add(gate_, LockWords::waiter - (writes ? 0 : mine_), nullptr, answer_);
    queue.fetch_add(gate_ + offsetof(LockWords, next_ticket), 1, &ticket_, answer_);
  }
  look(queue, Stage::joining);
  return Errc::would_block;
}

// A read may be torn. That can cost a ticket its turn, but exclusion rests on the atomics, and on
// the writer's name, which stays the same for as long as it holds.
Errc RemoteLock::on_look(Queue& queue, Time now) noexcept {
  using namespace std::chrono_literals;
  if (is_counted_ && !seen_.has_writer()) return enter(queue);
  const bool is_served = !is_counted_ && seen_.serving >= ticket_;
  if (is_cancelled_ && (is_counted_ || is_served)) {
    const Errc outcome = leave(queue, is_counted_ ? mine_ : LockWords::waiter);
    if (is_served) serve_next(queue);
    return outcome;
  }
  if (is_cancelled_ && seen_.next_ticket == ticket_ + 1) {
    queue.compare_swap(gate_ + offsetof(LockWords, next_ticket), ticket_ + 1, ticket_,
                       &seen_.next_ticket, answer_);
    stage_ = Stage::leaving;
  } else if (is_served && kind_ != LockKind::exclusive) {
    queue.fetch_add(gate_, mine_ - LockWords::waiter, nullptr, answer_);
    serve_next(queue);
    is_counted_ = true;
    look(queue, Stage::looking);
  } else if (is_served && !seen_.has_writer() && seen_.readers() == 0) {
    expected_gate_ = seen_.gate;
    queue.compare_swap(gate_, expected_gate_, expected_gate_ - LockWords::waiter + mine_,
                       &seen_.gate, answer_);
    stage_ = Stage::taking;
  } else {
    if (seen_.gate != last_change_.gate || seen_.serving != last_change_.serving) changed_at_ = now;
    last_change_ = seen_;
    look_at_ = now + std::min<Duration>((now - changed_at_) / 4, 1ms);
    stage_ = Stage::pausing;
  }
  return Errc::would_block;
}

// `share` is what this party has added to the gate.
Errc RemoteLock::leave(Queue& queue, std::uint64_t share) noexcept {
  if (share != 0) queue.fetch_add(gate_, -share, nullptr, chores_);
  stage_ = Stage::free;
  return Errc::timed_out;
}

void RemoteLock::look(Queue& queue, Stage stage) noexcept {
  queue.read(gate_, &seen_, sizeof seen_, answer_);
  stage_ = stage;
}

void RemoteLock::serve_next(Queue& queue) noexcept {
  queue.fetch_add(gate_ + offsetof(LockWords, serving), 1, nullptr, chores_);
}

// The writes before it are in memory by the time that it is.
void RemoteLock::release(Queue& queue) noexcept {
  const std::uint64_t mended = mends_ ? seen_.gate & LockWords::torn : 0;
  queue.fetch_add(gate_, -mine_ - mended, nullptr, chores_);
  stage_ = Stage::free;
}

}  // namespace oriel::rma
