// Who holds one rank's lock on a window, and who waits for it.
#pragma once

#include "pools/list.hpp"
#include "rma/records.hpp"

namespace oriel::rma {

struct LockRequest {
  LockKind kind = LockKind::shared;
  pools::ListHook hook;
};

/// Grants in order of arrival, so that readers cannot starve a writer. Only `overtaking` requests
/// go first: their epochs hold a lock elsewhere, for which a queued writer could be waiting.
class LockQueue {
 public:
  /// Returns whether `request` holds the lock now. If not, it waits.
  bool acquire(LockRequest& request) noexcept {
    const bool overtakes = request.kind == LockKind::overtaking;
    if (admits(request) && (waiting_.empty() || overtakes)) {
      holders_.push_back(request);
      return true;
    }
    waiting_.insert(overtakes ? waiting_.begin() : waiting_.end(), request);
    return false;
  }

  /// Ends a hold or a wait. Call `grant_next` afterwards.
  static void leave(LockRequest& request) noexcept { request.hook.unlink(); }

  /// Makes the first waiter a holder, if it can be one.
  LockRequest* grant_next() noexcept {
    if (waiting_.empty() || !admits(waiting_.front())) return nullptr;
    holders_.splice(holders_.end(), waiting_, waiting_.begin());
    return &holders_.back();
  }

  /// Some holder or waiter, or null.
  LockRequest* any() noexcept {
    if (!waiting_.empty()) return &waiting_.front();
    return holders_.empty() ? nullptr : &holders_.front();
  }

 private:
  [[nodiscard]] bool admits(const LockRequest& request) const noexcept {
    return holders_.empty() ||
           (request.kind != LockKind::exclusive && holders_.front().kind != LockKind::exclusive);
  }

  pools::List<LockRequest, &LockRequest::hook> holders_;
  pools::List<LockRequest, &LockRequest::hook> waiting_;
};

}  // namespace oriel::rma
