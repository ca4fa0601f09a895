// One origin's steps to take and release `LockWords`, with the device's atomics alone.
#pragma once

#include <oriel/types.hpp>

#include "drivers/rdma/memory_queue.hpp"
#include "rma/hardware/control_block.hpp"
#include "rma/records.hpp"

namespace oriel::rma {

/// A ticket lock with a fast path. A free lock takes one atomic on `state`: a writer swaps its rank
/// in, and a reader adds itself to the count. Otherwise the origin counts itself as a waiter, which
/// closes the fast path to newcomers, and draws a ticket. Only the ticket being served tries
/// `state` again, and it then advances `serving`. Tickets give only the order: exclusion rests on
/// `state`.
///
/// A reader that finds nobody queued, or that may overtake, stays counted and draws no ticket. That
/// keeps further writers out, so it need only wait for the present one.
///
/// A request that is cancelled leaves within a few round trips, from any place in the queue. At the
/// head it advances `serving`, and at the tail it winds `next_ticket` back. In between it records
/// its tickets in `gaps`. A neighbour in the queue claims them, and *passes* them with its own:
/// adds their number to `serving`. So each ticket from `serving` to `next_ticket` belongs to one
/// waiter or one gap. Waiters claim gaps whenever they poll, so the table stays full only while
/// they do not, and they then hold up the queue in any case.
class RemoteLock {
 public:
  using Queue = drivers::rdma::MemoryQueue;

  /// Gaps name tickets by 32 bits, so a waiter this far from the head draws a new ticket.
  static constexpr std::uint64_t max_queue_length = std::uint64_t{1} << 30;

  /// The lock must be neither held nor requested. `rank` is this one's in the job.
  void request(RemoteAddress words, LockKind kind, Rank rank) noexcept;
  /// Takes the next step, if it is due. Gives `success` once the lock is held, `would_block`, or
  /// why it never will be.
  Errc advance(Queue& queue, Time now) noexcept;
  /// The lock must be held, with no read in flight and room in the queue. It may be requested again
  /// at once.
  void release(Queue& queue) noexcept;
  /// Makes `advance` withdraw the request and give `timed_out`, unless the lock comes first.
  /// Returns whether anything has been posted that must be undone.
  bool cancel() noexcept {
    is_cancelled_ = true;
    poll_at_ = {};
    return stage_ > Stage::wanted;
  }
  /// Makes the release of a repair's lock clear `owner_died`.
  void mark_consistent() noexcept { marks_consistent_ = true; }
  /// After a `LockRecovery` has removed all waiters from the words.
  void restart() noexcept {
    if (stage_ == Stage::free || stage_ == Stage::held) return;
    stage_ = Stage::wanted;
    was_contended_ = true;
  }
  /// Stops holding or waiting, and leaves the words as they are.
  void forget() noexcept { stage_ = Stage::free; }

  [[nodiscard]] bool is_held() const noexcept { return stage_ == Stage::held; }
  [[nodiscard]] Hold hold() const noexcept { return {words_.address, mine_}; }
  /// Whether the first attempt is in flight.
  [[nodiscard]] bool is_trying() const noexcept { return stage_ == Stage::trying; }
  [[nodiscard]] bool was_contended() const noexcept { return was_contended_; }
  [[nodiscard]] bool has_overtaken() const noexcept { return has_overtaken_; }
  /// Whether no later request can get ahead, unless by overtaking.
  [[nodiscard]] bool is_enqueued() const noexcept { return stage_ > Stage::joining; }
  [[nodiscard]] bool is_idle() const noexcept { return awaited_.pending + unawaited_.pending == 0; }

 private:
  /// From `trying` to `leaving`, each but `pausing` waits for the answer to what it has posted.
  enum class Stage : std::uint8_t {
    free,
    wanted,
    trying,
    joining,
    polling,
    pausing,
    taking,
    claiming_gap,
    leaving,
    held
  };

  [[nodiscard]] bool is_writer() const noexcept { return mine_ != LockWords::reader; }
  Errc on_first_answer(Queue& queue) noexcept;
  Errc on_words_read(Queue& queue, Time now) noexcept;
  bool advance_in_queue(Queue& queue) noexcept;
  bool claim_gap(Queue& queue) noexcept;
  void on_gap_claimed(Queue& queue) noexcept;
  Errc enter(Queue& queue) noexcept;
  Errc leave(Queue& queue, std::uint64_t share) noexcept;
  Errc read_words(Queue& queue, Stage stage = Stage::polling) noexcept;
  void compare_swap(Queue& queue, std::size_t offset, std::uint64_t expected, std::uint64_t desired,
                    Stage stage) noexcept;
  void pass_tickets(Queue& queue, std::uint64_t count) noexcept;

  Stage stage_ = Stage::free;
  RemoteAddress words_;
  LockKind kind_ = LockKind::shared;
  std::uint64_t mine_ = 0;  // what holding adds to `state`
  bool marks_consistent_ = false;
  bool is_counted_ = false;  // among the readers
  bool was_contended_ = false;
  bool has_overtaken_ = false;
  bool is_cancelled_ = false;
  std::uint64_t first_ticket_ = 0;  // the tickets that this waiter must pass: its own, and the
  std::uint64_t ticket_count_ = 0;  // gaps that it has claimed
  LockWords seen_;
  std::uint64_t expected_ = 0;  // by the last compare-and-swap
  std::uint64_t found_ = 0;
  drivers::rdma::CompletionCounter awaited_;
  drivers::rdma::CompletionCounter unawaited_;  // atomics whose results nobody needs

  // Polls slow down while `state` and `serving` stay the same.
  std::pair<std::uint64_t, std::uint64_t> last_seen_;
  Time changed_at_;
  Time poll_at_;
};

}  // namespace oriel::rma
