// One party's steps to take and release `LockWords`, with the device's atomics alone.
#pragma once

#include <oriel/types.hpp>

#include "drivers/rdma/memory_queue.hpp"
#include "rma/hardware/control_block.hpp"
#include "rma/records.hpp"

namespace oriel::rma {

/// A free lock takes one atomic at the gate: a writer swaps its name in, and a reader counts
/// itself. Otherwise the party counts as a waiter, which shuts the gate to newcomers, and draws a
/// ticket. Only the holder of the ticket being served tries the gate again, and it then serves the
/// next.
///
/// A reader that finds nobody queued, or that may overtake, stays counted. That keeps further
/// writers out, so it need only wait for the present one.
///
/// Tickets are served without gaps, so a party that cancels can leave only from an end of the
/// queue: at the head it serves the next, and at the tail it hands its ticket back. In between it
/// waits to be one or the other, and never takes the lock.
class RemoteLock {
 public:
  using Queue = drivers::rdma::MemoryQueue;

  /// It is not held or wanted. `rank` is this one's in the job.
  void ask(RemoteAddress words, LockKind kind, Rank rank) noexcept;
  /// Takes the next step, if it is due. Gives `success` once the lock is held, `would_block`, or
  /// why it never will be.
  Errc advance(Queue& queue, Time now) noexcept;
  /// It is held, no read is on its way, and the queue has room. The lock may be asked for again at
  /// once.
  void release(Queue& queue) noexcept;
  /// Has `advance` give `timed_out` once nothing of the request is left in the words, unless the
  /// lock comes first.
  void cancel() noexcept {
    is_cancelled_ = true;
    look_at_ = {};
  }
  /// Has the release of a repair's lock say that the part is whole.
  void mark_consistent() noexcept { mends_ = true; }
  /// After a `LockRecovery` has wiped out whatever an unfinished attempt had left in the words.
  void start_again() noexcept {
    if (stage_ == Stage::free || stage_ == Stage::held) return;
    stage_ = Stage::wanted;
    was_contended_ = true;
  }
  /// Stops holding or waiting, without a word to the target.
  void forget() noexcept { stage_ = Stage::free; }

  [[nodiscard]] bool is_held() const noexcept { return stage_ == Stage::held; }
  [[nodiscard]] Hold hold() const noexcept { return {gate_.address, mine_}; }
  /// Whether the first attempt is on its way.
  [[nodiscard]] bool is_trying() const noexcept { return stage_ == Stage::trying; }
  [[nodiscard]] bool was_contended() const noexcept { return was_contended_; }
  [[nodiscard]] bool has_overtaken() const noexcept { return has_overtaken_; }
  /// Whether nobody who asks from now on can get ahead, unless by overtaking.
  [[nodiscard]] bool is_placed() const noexcept { return stage_ > Stage::joining; }
  [[nodiscard]] bool is_idle() const noexcept { return answer_.pending + chores_.pending == 0; }

 private:
  enum class Stage : std::uint8_t {
    free,
    wanted,
    trying,
    joining,
    looking,
    pausing,
    taking,
    leaving,
    held
  };

  Errc on_first_answer(Queue& queue) noexcept;
  Errc enter(Queue& queue) noexcept;
  Errc on_look(Queue& queue, Time now) noexcept;
  Errc leave(Queue& queue, std::uint64_t share) noexcept;
  void look(Queue& queue, Stage stage) noexcept;
  void serve_next(Queue& queue) noexcept;

  Stage stage_ = Stage::free;
  RemoteAddress gate_;
  LockKind kind_ = LockKind::shared;
  std::uint64_t mine_ = 0;  // what holding adds to the gate
  bool repairs_ = false;
  bool mends_ = false;
  bool is_counted_ = false;
  bool was_contended_ = false;
  bool has_overtaken_ = false;
  bool is_cancelled_ = false;
  std::uint64_t ticket_ = 0;
  LockWords seen_;
  std::uint64_t expected_gate_ = 0;
  drivers::rdma::CompletionCounter answer_;
  drivers::rdma::CompletionCounter chores_;  // whose results nobody needs

  LockWords last_change_;
  Time changed_at_;
  Time look_at_;
};

}  // namespace oriel::rma
