#include "rma/target/target_region.hpp"

#include "rma/target/target_epoch.hpp"

namespace oriel::rma {

bool TargetRegion::admit(LockRequest& request) noexcept {
  if (request.kind == LockKind::none) {
    no_check_epochs_.push_back(request);
    return true;
  }
  version_seen_.reset();
  return lock.acquire(request);
}

// An epoch that gets the lock may unlock at once and call this again. The outer call does the work,
// so that a long queue does not become a deep stack.
[[gnu::noinline]] void TargetRegion::grant() {
  if (std::exchange(granting_, true)) return;
  while (LockRequest* next = is_closed_ ? nullptr : lock.grant_next()) {
    next->epoch->on_granted();
  }
  granting_ = false;
}

// Other processes still use a neighbour's part, so only its owner closes the lock that they share.
void TargetRegion::close() {
  is_closed_ = true;
  if (lock.shared() != nullptr && is_own) lock.shared()->close();
  while (LockRequest* request = lock.any()) {
    request->epoch != nullptr ? request->epoch->on_closed(Errc::window_freed)
                              : lock.leave(*request);
  }
  while (!no_check_epochs_.empty()) no_check_epochs_.front().epoch->on_closed(Errc::window_freed);
}

bool TargetRegion::watch(Time now) {
  constexpr std::chrono::milliseconds between_reapings(20);
  InterprocessLock& shared = *lock.shared();
  if (!lock.has_waiters()) {
    watched_hook.unlink();
    reap_at_.reset();
    return false;
  }
  if (reap_at_ && now >= *reap_at_) shared.reap();
  if (!reap_at_ || now >= *reap_at_) reap_at_ = now + between_reapings;

  const std::uint32_t version = shared.version();
  if (std::exchange(version_seen_, version) == version) return false;
  shared.is_closed() ? close() : grant();
  return true;
}

}  // namespace oriel::rma
