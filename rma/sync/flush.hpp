// Flushes of one target and of all, as steps to repeat until they stop giving `would_block`.
#pragma once

#include <optional>

#include "rma/origin/epoch.hpp"

namespace oriel::rma {

using detail::Reach;

/// `not_attached` means that all is complete, but that a dynamic window has refused an operation.
class Flush {
 public:
  Flush(Rank rank, Reach reach, const void* thread) noexcept
      : rank_(rank), reach_(reach), thread_(thread) {}

  /// The target that the last step stopped at.
  [[nodiscard]] Rank rank() const noexcept { return rank_; }
  [[nodiscard]] Reach reach() const noexcept { return reach_; }

 protected:
  Errc advance(OriginEpoch& target) {
    if (reach_ == Reach::local) return target.locally_complete();
    if (!number_) number_ = target.flush();
    return target.flushed(*number_);
  }

  Rank rank_;
  Reach reach_;
  const void* thread_;
  std::optional<std::uint64_t> number_;  // of the flush that `rank_` has been asked for
};

/// A remote flush also proves that the lock is held, so it requests the lock if need be.
class FlushOne : public Flush {
 public:
  using Flush::Flush;

  [[gnu::always_inline]] Errc step(Epoch& epoch) {
    if (target_ == nullptr) {
      if (!epoch.contains(rank_)) return Errc::invalid_rank;
      if (reach_ == Reach::remote) {
        if (const Errc touched = epoch.touch(rank_, thread_); touched != success) return touched;
      }
      target_ = epoch.origin_epoch_at(rank_);
      if (target_ == nullptr) return success;
    }
    const Errc outcome = advance(*target_);
    return outcome == success && target_->take_refusal() ? Errc::not_attached : outcome;
  }

 private:
  OriginEpoch* target_ = nullptr;
};

/// Whether operations on `rank` stay ahead of later messages once they have been written. On the
/// software path both use one connection. Other paths need a flush, as does a dynamic window, which
/// may refuse an operation.
inline bool is_ordered_with_messages(const Window& window, Rank rank) noexcept {
  return window.parts[rank].mapped == nullptr && window.remote.empty() && !window.config.is_dynamic;
}

/// Whether a touched target that gets a message from now on is done with the epoch's operations.
/// Reads must have been answered, since a long reply comes straight from the window.
inline bool is_done_before_messages(const Epoch& epoch, const OriginEpoch& target) noexcept {
  return is_ordered_with_messages(epoch.window(), target.target()) &&
         static_cast<const SoftwareEpoch&>(target).ordered() == success &&
         target.locally_complete() == success;
}

/// Ends once a message to a touched target cannot overtake the operations.
class OrderOne : public FlushOne {
 public:
  using FlushOne::FlushOne;

  Errc step(Epoch& epoch) {
    if (!is_ordered_with_messages(epoch.window(), rank_)) return FlushOne::step(epoch);
    reach_ = Reach::local;  // nothing is known to have been applied
    return static_cast<const SoftwareEpoch*>(epoch.origin_epoch_at(rank_))->ordered();
  }
};

/// Visits only the targets that have had an operation since they were last found complete.
class FlushAll : public Flush {
 public:
  using Flush::Flush;

  // Other threads may touch or flush ranks meanwhile, so the next target is looked up each time.
  Errc step(Epoch& epoch) {
    const std::span<OriginEpoch* const> targets = epoch.origin_epochs();
    epoch.note_failures();
    const auto from = [&](std::size_t index) { return epoch.next_unflushed(index, reach_); };
    if (reach_ == Reach::remote && !std::exchange(has_started_, true)) {
      for (std::size_t at = from(0); at < targets.size(); at = from(at + 1)) targets[at]->flush();
    }
    for (std::size_t at = from(next_); at < targets.size(); at = from(at + 1)) {
      if (std::exchange(next_, at) != at) number_.reset();
      rank_ = targets[at]->target();
      if (const Errc outcome = advance(*targets[at]); outcome != success) return outcome;
    }
    Errc outcome = success;
    for (std::size_t at = from(0); at < targets.size(); at = from(at + 1)) {
      if (targets[at]->take_refusal()) {
        rank_ = targets[at]->target();
        outcome = Errc::not_attached;
      }
      epoch.note_flushed(at, reach_);
    }
    return outcome;
  }

 private:
  std::size_t next_ = 0;
  bool has_started_ = false;
};

}  // namespace oriel::rma
