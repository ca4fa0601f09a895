// An endpoint's accesses to other ranks' windows, and the order in which they ask for locks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "rma/access.hpp"
#include "transport/peers.hpp"

namespace oriel::rma {

class Guest {
 public:
  explicit Guest(transport::Peers& peers) : peers_(peers), pools_(peers.size()) {}

  /// Whether `thread` has asked for a lock, outside `epoch`, that it may not hold yet. To ask for
  /// another now could take the two out of order.
  [[nodiscard]] bool awaits_grant(const void* thread, const void* epoch) const noexcept {
    return std::any_of(ungranted_.begin(), ungranted_.end(), [&](const Access& access) {
      return access.asked_by_thread == thread && access.asked_by_epoch != epoch;
    });
  }

  /// Null if `most_slots` accesses to `target` are open.
  Access* open(Rank target, std::uint64_t window_key, LockKind kind, const void* thread,
               const void* epoch) {
    if (!pools_[target]) pools_[target] = std::make_unique<AccessPool>(AccessPool{transfers_});
    AccessPool& pool = *pools_[target];
    if (pool.free.empty() && !grow(pool, target)) return nullptr;
    Access* access = pool.free.back();
    pool.free.pop_back();
    access->asked_by_thread = thread;
    access->asked_by_epoch = epoch;
    ungranted_.push_back(*access);
    access->open(window_key, kind);
    return access;
  }

  /// `access` has been told to unlock. If it has not finished, it does so in the background.
  void retire(Access& access, const void* window) noexcept {
    if (access.retire()) return;
    access.window = window;
    finishing_.push_back(access);
  }
  [[nodiscard]] bool is_finishing(const void* window) const noexcept {
    return std::any_of(finishing_.begin(), finishing_.end(),
                       [&](const Access& access) { return access.window == window; });
  }

  bool on_run(Rank from, std::uint32_t slot, Bytes records) {
    const AccessPool* pool = pools_[from].get();
    return pool != nullptr && slot < pool->by_slot.size() &&
           pool->by_slot[slot]->on_replies(records);
  }

  void on_lost(Rank peer, Errc cause) noexcept {
    if (!pools_[peer]) return;
    for (const auto& access : pools_[peer]->by_slot) access->on_lost(cause);
  }

 private:
  bool grow(AccessPool& pool, Rank target) {
    const auto slot = static_cast<std::uint32_t>(pool.by_slot.size());
    if (slot == most_slots) return false;
    pool.by_slot.push_back(std::make_unique<Access>(peers_.connect(target), slot, pool));
    pool.free.reserve(pool.by_slot.capacity());  // so that retiring never allocates
    pool.free.push_back(pool.by_slot.back().get());
    return true;
  }

  transport::Peers& peers_;
  pools::ObjectPool<Transfer> transfers_;
  pools::List<Access, &Access::ungranted_hook> ungranted_;
  pools::List<Access, &Access::finishing_hook> finishing_;
  std::vector<std::unique_ptr<AccessPool>> pools_;
};

}  // namespace oriel::rma
