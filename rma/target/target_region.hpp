// A part of a window as this engine serves it: its own, or a neighbour's that it has mapped.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <string>

#include "rma/hardware/registered_part.hpp"
#include "rma/lock/lock_queue.hpp"
#include "rma/target/atomics.hpp"
#include "rma/target/attached_memory.hpp"

namespace oriel::rma {

/// A neighbour's part is served to this rank alone, while an epoch here waits for its lock. The
/// operations are buffered in this process, so that the owner still has nothing to do.
class TargetRegion {
 public:
  MutableBytes memory;
  std::unique_ptr<AttachedMemory> attached;    ///< In place of `memory`, in a dynamic window.
  std::unique_ptr<RegisteredPart> registered;  ///< On the hardware path, which sends no records.
  std::uint64_t key = 0;
  std::size_t credit = default_credit;  ///< What each origin may send before it has the lock.
  bool is_own = true;
  Atomics atomics;
  LockQueue lock;

  // Only a server's windows have these two.
  std::string name;
  bool is_read_only = false;  ///< For all but the server.

  /// Whether the part's owner has freed it.
  [[nodiscard]] bool is_closed() noexcept {
    return is_closed_ || (lock.shared() != nullptr && lock.shared()->is_closed());
  }

  /// Returns whether the request is granted at once. If not, it waits for the lock.
  bool admit(LockRequest& request) noexcept;
  /// Ends a hold or a wait, and passes the lock on.
  void leave(LockRequest& request) {
    request.kind == LockKind::none ? request.hook.unlink() : lock.leave(request);
    if (lock.has_waiters()) grant();
  }
  /// Fails every epoch with `window_freed`, and all that come later.
  void close();

  /// For a mapped part with waiters here: sees what the other processes have done with the lock.
  /// Returns whether they have done anything.
  bool watch(Time now);

  base::ListHook watched_hook;

 private:
  void grant();

  base::List<LockRequest, &LockRequest::hook> no_check_epochs_;
  bool is_closed_ = false;
  bool granting_ = false;
  std::optional<std::uint32_t> version_seen_;
  std::optional<Time> reap_at_;
};

/// All that a `TargetSide` serves.
struct TargetRegions {
  boost::unordered_flat_map<std::uint64_t, TargetRegion*> by_key;
  boost::unordered_flat_map<std::string, TargetRegion*> by_name;
  base::List<TargetRegion, &TargetRegion::watched_hook> watched;
};

}  // namespace oriel::rma
