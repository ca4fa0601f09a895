#include "rma/epoch.hpp"

namespace oriel::rma {

// An epoch that holds one lock passes the writers queued at the others; without that, two such
// epochs could each wait behind a writer that waits for the other. So the first lock must be held
// before a second is asked for.
Errc Epoch::turn_to(Rank rank, const void* thread) {
  const Part& part = layout_->parts[rank];
  if (by_rank_[rank] == nullptr) {
    const bool is_first = touched_.empty();
    if (guest_->awaits_grant(thread, this) ||
        (!is_first && touched_.front()->granted() == Errc::would_block)) {
      return Errc::would_block;
    }
    const LockKind shared = may_overtake_ && !is_first ? LockKind::overtaking : LockKind::shared;
    Access* access = guest_->open(
        rank, part.key, mode_ == Lock::exclusive ? LockKind::exclusive : shared, thread, this);
    if (access == nullptr) return Errc::out_of_memory;
    by_rank_[rank] = access;
    touched_.push_back(access);
  }
  recent_rank_ = rank;
  recent_ = by_rank_[rank];
  recent_bytes_ = part.bytes;
  return success;
}

void Epoch::end() noexcept {
  for (Access* access : touched_) {
    by_rank_[access->target()] = nullptr;
    guest_->retire(*access, layout_);
  }
  touched_.clear();
  recent_rank_ = no_rank;
}

}  // namespace oriel::rma
