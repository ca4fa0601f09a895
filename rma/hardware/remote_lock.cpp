#include "rma/hardware/remote_lock.hpp"

#include <algorithm>
#include <bit>

namespace oriel::rma {
namespace {

// Tickets from `ticket` to the start of `gap`, which is never 2^31 away.
std::int32_t distance_to(TicketGap gap, std::uint64_t ticket) noexcept {
  return static_cast<std::int32_t>(gap.first - static_cast<std::uint32_t>(ticket));
}

std::size_t gap_offset(std::ptrdiff_t slot) noexcept {
  return offsetof(LockWords, gaps) + slot * sizeof(TicketGap);
}

}  // namespace

void RemoteLock::request(RemoteAddress words, LockKind kind, Rank rank) noexcept {
  stage_ = Stage::wanted;
  words_ = words;
  kind_ = kind;
  const bool writes = kind == LockKind::exclusive || kind == LockKind::repairing;
  mine_ = writes ? LockWords::writer(rank) : LockWords::reader;
  marks_consistent_ = is_counted_ = was_contended_ = has_overtaken_ = is_cancelled_ =
      awaited_.was_refused = false;
}

Errc RemoteLock::advance(Queue& queue, Time now) noexcept {
  if (stage_ == Stage::held) return success;
  if (awaited_.was_refused) return Errc::window_freed;
  if (awaited_.pending != 0 || !queue.has_room()) return Errc::would_block;
  switch (stage_) {
    case Stage::wanted:
      if (is_cancelled_) return leave(queue, 0);
      is_writer() ? queue.compare_swap(words_, 0, mine_, &seen_.state, awaited_)
                  : queue.fetch_add(words_, mine_, &seen_.state, awaited_);
      stage_ = Stage::trying;
      break;
    case Stage::trying:
      changed_at_ = now;
      return on_first_answer(queue);
    case Stage::joining:
    case Stage::polling:
      return on_words_read(queue, now);
    case Stage::pausing:
      if (now >= poll_at_) read_words(queue);
      break;
    case Stage::taking:
      if (found_ != expected_) return read_words(queue);
      pass_tickets(queue, ticket_count_);
      return enter(queue);
    case Stage::claiming_gap:
      if (found_ == expected_) on_gap_claimed(queue);
      return read_words(queue);
    case Stage::leaving:
      return found_ == expected_ ? leave(queue, LockWords::waiter) : read_words(queue);
    case Stage::free:
    case Stage::held:
      break;
  }
  return Errc::would_block;
}

Errc RemoteLock::on_first_answer(Queue& queue) noexcept {
  const bool writes = is_writer();
  is_counted_ = !writes && (kind_ == LockKind::overtaking || seen_.waiters() == 0);
  has_overtaken_ = is_counted_ && seen_.waiters() != 0;
  if (writes ? seen_.state == 0 : is_counted_ && !seen_.has_writer()) return enter(queue);
  if (is_cancelled_) return leave(queue, writes ? 0 : mine_);
  was_contended_ = true;
  if (!is_counted_) {
    queue.fetch_add(words_, LockWords::waiter - (writes ? 0 : mine_), nullptr, awaited_);
    queue.fetch_add(words_ + offsetof(LockWords, next_ticket), 1, &first_ticket_, awaited_);
    ticket_count_ = 1;
  }
  return read_words(queue, Stage::joining);
}

// An RDMA read is not atomic, so a waiter may take its turn too early. Exclusion does not suffer:
// it rests on the atomics, and on the writer's rank, which is constant for as long as it holds.
Errc RemoteLock::on_words_read(Queue& queue, Time now) noexcept {
  using namespace std::chrono_literals;
  if (is_counted_) {
    if (!seen_.has_writer()) return enter(queue);
    if (is_cancelled_) return leave(queue, mine_);
  } else if (is_cancelled_ && seen_.serving >= first_ticket_) {
    pass_tickets(queue, ticket_count_);
    return leave(queue, LockWords::waiter);
  } else if (claim_gap(queue) || advance_in_queue(queue)) {
    return Errc::would_block;
  }
  const std::pair words(seen_.state, seen_.serving);
  if (std::exchange(last_seen_, words) != words) changed_at_ = now;
  poll_at_ = now + std::min<Duration>((now - changed_at_) / 4, 1ms);
  stage_ = Stage::pausing;
  return Errc::would_block;
}

// Takes the lock if it is this waiter's turn, or else leaves the queue if it must. Returns whether
// it has posted anything.
bool RemoteLock::advance_in_queue(Queue& queue) noexcept {
  const std::uint64_t end = first_ticket_ + ticket_count_;
  const auto* free_slot = std::ranges::find(seen_.gaps, 0U, &TicketGap::length);
  if (seen_.serving >= first_ticket_ && !is_writer()) {
    queue.fetch_add(words_, mine_ - LockWords::waiter, nullptr, awaited_);
    pass_tickets(queue, ticket_count_);
    is_counted_ = true;
    read_words(queue);
  } else if (seen_.serving >= first_ticket_) {
    if (seen_.has_writer() || seen_.readers() != 0) return false;
    compare_swap(queue, 0, seen_.state, seen_.state - LockWords::waiter + mine_, Stage::taking);
  } else if (seen_.next_ticket == end &&
             (is_cancelled_ || end - seen_.serving > max_queue_length)) {
    compare_swap(queue, offsetof(LockWords, next_ticket), end, first_ticket_, Stage::leaving);
  } else if (is_cancelled_ && free_slot != seen_.gaps.end()) {
    const TicketGap gap{static_cast<std::uint32_t>(first_ticket_),
                        static_cast<std::uint32_t>(ticket_count_)};
    compare_swap(queue, gap_offset(free_slot - seen_.gaps.data()), 0,
                 std::bit_cast<std::uint64_t>(gap), Stage::leaving);
  } else {
    return false;
  }
  return true;
}

// A waiter claims the gap before it, and any that `serving` has reached. It claims the one behind
// it only to leave with it or to free a slot, so that a waiter at the tail can wind that one back.
bool RemoteLock::claim_gap(Queue& queue) noexcept {
  const bool looks_behind = is_cancelled_ || std::ranges::all_of(seen_.gaps, &TicketGap::length);
  const auto* found = std::ranges::find_if(seen_.gaps, [&](TicketGap gap) {
    return gap.length != 0 &&
           (distance_to(gap, first_ticket_ - gap.length) == 0 ||
            distance_to(gap, seen_.serving) <= 0 ||
            (looks_behind && distance_to(gap, first_ticket_ + ticket_count_) == 0));
  });
  if (found == seen_.gaps.end()) return false;
  compare_swap(queue, gap_offset(found - seen_.gaps.data()), std::bit_cast<std::uint64_t>(*found),
               0, Stage::claiming_gap);
  return true;
}

void RemoteLock::on_gap_claimed(Queue& queue) noexcept {
  const auto gap = std::bit_cast<TicketGap>(found_);
  if (distance_to(gap, seen_.serving) <= 0) return pass_tickets(queue, gap.length);
  if (distance_to(gap, first_ticket_) < 0) first_ticket_ -= gap.length;
  ticket_count_ += gap.length;
}

// `state` was last seen with no other writer, so nobody can have changed `owner_died` since.
Errc RemoteLock::enter(Queue& queue) noexcept {
  stage_ = Stage::held;
  if (kind_ == LockKind::repairing || (seen_.state & LockWords::owner_died) == 0) return success;
  release(queue);
  return Errc::owner_died;
}

// `share` is what this origin has added to `state`. Unless it has cancelled, it starts again.
Errc RemoteLock::leave(Queue& queue, std::uint64_t share) noexcept {
  if (share != 0) queue.fetch_add(words_, -share, nullptr, unawaited_);
  stage_ = is_cancelled_ ? Stage::free : Stage::wanted;
  return is_cancelled_ ? Errc::timed_out : Errc::would_block;
}

Errc RemoteLock::read_words(Queue& queue, Stage stage) noexcept {
  queue.read(words_, &seen_, sizeof seen_, awaited_);
  stage_ = stage;
  return Errc::would_block;
}

void RemoteLock::compare_swap(Queue& queue, std::size_t offset, std::uint64_t expected,
                              std::uint64_t desired, Stage stage) noexcept {
  queue.compare_swap(words_ + offset, expected_ = expected, desired, &found_, awaited_);
  stage_ = stage;
}

void RemoteLock::pass_tickets(Queue& queue, std::uint64_t count) noexcept {
  queue.fetch_add(words_ + offsetof(LockWords, serving), count, nullptr, unawaited_);
}

// The queue pair is ordered, so the writes before this are in memory by the time that it is.
void RemoteLock::release(Queue& queue) noexcept {
  const std::uint64_t cleared = marks_consistent_ ? seen_.state & LockWords::owner_died : 0;
  queue.fetch_add(words_, -mine_ - cleared, nullptr, unawaited_);
  stage_ = Stage::free;
}

}  // namespace oriel::rma
