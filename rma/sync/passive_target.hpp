// Lock and unlock, as steps to repeat until they stop giving `would_block`.
#pragma once

#include "rma/origin/epoch.hpp"

namespace oriel::rma {

/// The locks that an epoch requests before the program has it: ranks `next` to `end`, in order.
struct LockSequence {
  Errc step(Epoch& epoch, const void* thread) {
    for (; next < end; ++next) {
      Errc outcome = epoch.touch(next, thread);
      if (const OriginEpoch* target = epoch.origin_epoch_at(next)) {
        outcome = awaits_grants ? target->granted() : target->enqueued();
      }
      if (outcome != success) return outcome;
    }
    return success;
  }

  LockKind kind;
  Rank next;
  Rank end;
  bool awaits_grants;  ///< Otherwise it is enough that each request has its place in the queue.
};

/// One target's failure does not cut short the wait for the others.
class Unlock {
 public:
  /// Unless it `waits`, every target that has work left counts as timed out.
  explicit Unlock(bool waits) noexcept : waits_(waits) {}

  /// Returns whether every target has answered.
  bool step(Epoch& epoch) {
    if (!std::exchange(has_started_, true)) {
      if (const std::optional<Rank> rank = epoch.freed_target()) note({Errc::window_freed, *rank});
      if (waits_) epoch.mark_consistent();
      epoch.unlock();
    }
    for (const auto targets = epoch.origin_epochs(); next_ < targets.size(); ++next_) {
      OriginEpoch& target = *targets[next_];
      Errc outcome = waits_ ? target.unlocked() : Errc::timed_out;
      if (outcome == Errc::would_block) return false;
      if (outcome == success && target.take_refusal()) outcome = Errc::not_attached;
      if (outcome != success) note({outcome, target.target()});
    }
    return true;
  }
  /// After a step that returned false, at the deadline.
  void expire(const Epoch& epoch) {
    note({Errc::timed_out, epoch.origin_epochs()[next_]->target()});
  }

  Failure failure;  ///< The first.

 private:
  void note(Failure next) noexcept {
    if (failure.cause == success) failure = next;
  }

  bool waits_;
  bool has_started_ = false;
  std::size_t next_ = 0;
};

}  // namespace oriel::rma
