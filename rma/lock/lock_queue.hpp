// One part's reader-writer lock within one engine: its holders, and its queue of waiters.
#pragma once

#include <optional>

#include "base/list.hpp"
#include "rma/lock/interprocess_lock.hpp"
#include "rma/records.hpp"

namespace oriel::rma {

struct LockRequest {
  LockKind kind = LockKind::shared;
  base::ListHook hook{};
  Ticket ticket = no_ticket;
  class TargetEpoch* epoch = nullptr;  ///< Null for a mapped part that is held directly.
  bool has_overtaken = false;          ///< It is `overtaking`, and others waited at its grant.
};

/// Grants in order of arrival, so that readers cannot starve a writer. Only `overtaking` requests
/// go first: their epochs hold a lock elsewhere, for which a queued writer could be waiting.
/// `ReaderBackoff` keeps those from starving it.
class LockQueue {
 public:
  /// For a mapped part: makes every grant depend on the other processes that map it too.
  void share(const InterprocessLock& lock) noexcept { shared_.emplace(lock); }
  [[nodiscard]] InterprocessLock* shared() noexcept { return shared_ ? &*shared_ : nullptr; }

  /// Makes `request` a holder, if it need not wait.
  bool try_acquire(LockRequest& request) noexcept {
    if (!(waiting_.empty() || request.kind == LockKind::overtaking) ||
        !take(request, latest_ticket)) {
      return false;
    }
    holders_.push_back(request);
    ++grants_;
    return true;
  }
  /// Returns whether `request` holds the lock now. If not, it waits.
  bool acquire(LockRequest& request) noexcept {
    if (try_acquire(request)) return true;
    ++waits_;
    if (shared_) request.ticket = shared_->join(request.kind);
    const bool overtakes = request.kind == LockKind::overtaking;
    waiting_.insert(overtakes ? waiting_.begin() : waiting_.end(), request);
    return false;
  }

  /// Ends a hold or a wait. Call `grant_next` afterwards.
  void leave(LockRequest& request) noexcept {
    request.hook.unlink();
    update();
  }

  /// Makes the first waiter a holder, if it can be one.
  LockRequest* grant_next() noexcept {
    if (waiting_.empty() || !take(waiting_.front(), waiting_.front().ticket)) return nullptr;
    holders_.splice(holders_.end(), waiting_, waiting_.begin());
    ++grants_;
    update();
    return &holders_.back();
  }

  /// From a writer's death until a repair ends. Only a holder may read or set this.
  [[nodiscard]] bool has_owner_died() const noexcept {
    return shared_ ? shared_->has_owner_died() : has_owner_died_;
  }
  void set_owner_died(bool has_owner_died) noexcept {
    shared_ ? shared_->set_owner_died(has_owner_died) : void(has_owner_died_ = has_owner_died);
  }

  /// Call it when `request` has been granted, to fill in `has_overtaken`.
  void note_granted(LockRequest& request) noexcept {
    request.has_overtaken =
        request.kind == LockKind::overtaking && (shared_ ? shared_->is_contended() : has_waiters());
  }

  [[nodiscard]] bool has_waiters() const noexcept { return !waiting_.empty(); }
  /// Some holder or waiter, or null.
  LockRequest* any() noexcept {
    if (!waiting_.empty()) return &waiting_.front();
    return holders_.empty() ? nullptr : &holders_.front();
  }

  // For telemetry.
  [[nodiscard]] std::uint64_t grants() const noexcept { return grants_; }
  [[nodiscard]] std::uint64_t waits() const noexcept { return waits_; }
  [[nodiscard]] std::size_t holder_count() const noexcept { return holders_.size(); }
  [[nodiscard]] std::size_t waiter_count() const noexcept { return waiting_.size(); }

 private:
  bool take(const LockRequest& request, Ticket ticket) noexcept {
    const bool admits = holders_.empty() || (request.kind != LockKind::exclusive &&
                                             holders_.front().kind != LockKind::exclusive);
    return admits && (!shared_ || shared_->try_take(request.kind, ticket));
  }
  void update() noexcept {
    if (!shared_) return;
    shared_->update(!holders_.empty(), waiting_.empty() ? no_ticket : waiting_.front().ticket);
  }

  base::List<LockRequest, &LockRequest::hook> holders_;
  base::List<LockRequest, &LockRequest::hook> waiting_;
  std::uint64_t grants_ = 0;
  std::optional<InterprocessLock> shared_;
  std::uint64_t waits_ = 0;
  bool has_owner_died_ = false;
};

}  // namespace oriel::rma
