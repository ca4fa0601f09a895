// An endpoint's accesses to other ranks' windows, and the order in which they ask for locks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "rma/hardware/lock_recovery.hpp"
#include "rma/origin/software_epoch.hpp"
#include "rma/target/target_side.hpp"
#include "rma/window.hpp"
#include "transport/peers.hpp"
#include "transport/transport.hpp"

namespace oriel::rma {

/// A `lock_all` epoch that takes its locks on first use, and has asked for one.
struct LazyHolder {
  const void* thread = nullptr;
  const Window* window = nullptr;
  base::ListHook hook;
};

class OriginSide {
 public:
  /// `device` is null unless the wire has one.
  OriginSide(transport::Peers& peers, TargetSide& target_side, drivers::rdma::Device* device)
      : peers_(peers),
        target_side_(target_side),
        pools_(peers.size(), peers.reaper()),
        hardware_{device, peers.rank(), PendingOpPool<HardwareOp>()},
        lock_recovery_(peers, target_side, hardware_) {}

  LockRecovery& lock_recovery() noexcept { return lock_recovery_; }
  /// Of the last poll.
  [[nodiscard]] Time now() const noexcept { return peers_.transport().now(); }

  /// Whether `thread` has asked for a lock, outside `epoch`, that it may not hold yet. To ask for
  /// another now could take the two out of order. So all that a thread awaits is one epoch's.
  [[nodiscard]] bool awaits_grant(const void* thread, const void* epoch) const noexcept {
    const auto first = std::ranges::find(ungranted_, thread, &OriginEpoch::asked_by_thread);
    return first != ungranted_.end() && first->asked_by_epoch != epoch;
  }

  /// Counts `holder` until its hook is unlinked.
  void add_lazy_holder(LazyHolder& holder) noexcept { lazy_holders_.push_back(holder); }
  /// Whether `thread` is one on another window than this.
  [[nodiscard]] bool is_lazy_holder(const void* thread, const Window* window) const noexcept {
    return std::ranges::any_of(lazy_holders_, [&](const LazyHolder& holder) {
      return holder.thread == thread && holder.window != window;
    });
  }

  /// Whether a request for `part` must wait for earlier epochs to finish. That bounds the memory,
  /// here and at the target, of a program that keeps timing out and trying again.
  [[nodiscard]] bool is_backlogged(const Part& part, LockKind kind) const noexcept {
    return !finishing_.empty() && has_too_many_finishing(part, kind);
  }

  /// Asks for the lock on the part at `target` in `window`. Null if `most_slots` accesses to that
  /// peer are open.
  SoftwareEpoch* open(const Window& window, Rank target, LockKind kind, const void* thread,
                      const void* epoch) {
    const Part& part = window.parts[target];
    SoftwareEpoch* access = acquire(part.mapped != nullptr ? peers_.rank() : part.peer);
    if (access == nullptr) return nullptr;
    note_asking(*access, kind, thread, epoch);
    access->open(target, kind, window.config);
    if (part.mapped == nullptr) {
      access->ask_for_lock(part.key, kind);
    } else if (access->error() == success) {
      // Without a record, so that it has its place in the queue before this call returns.
      target_side_.visit(access->connection(), access->slot()).on_lock(part.mapped->key, kind);
    }
    return access;
  }

  /// The same for a window on the hardware path.
  HardwareEpoch& open_hardware(const Window& window, Rank target, LockKind kind, const void* thread,
                               const void* epoch) {
    if (hardware_.free.empty()) {
      hardware_.all.push_back(std::make_unique<HardwareEpoch>(hardware_));
      hardware_.free.reserve(hardware_.all.capacity());  // so that retiring never allocates
      hardware_.free.push_back(hardware_.all.back().get());
    }
    HardwareEpoch& access = *hardware_.free.back();
    hardware_.free.pop_back();
    note_asking(access, kind, thread, epoch);
    access.open(target, window.parts[target].peer, window.remote[target], kind, window.config);
    return access;
  }

  /// Whether an access on the hardware path has work left.
  [[nodiscard]] bool is_busy() const noexcept {
    return !hardware_.busy.empty() || lock_recovery_.owes_answers();
  }
  /// Advances those. Returns whether any has got further.
  [[gnu::noinline]] bool poll(Time now) {
    hardware_.now = now;
    lock_recovery_.answer();
    bool worked = false;
    for (auto next = hardware_.busy.begin(); next != hardware_.busy.end();) {
      worked |= next++->advance();
    }
    return worked;
  }

  /// For an access whose epoch is ending without its answer. Takes its request out of the target's
  /// queue, unless it has accepted writes: those still land, so it keeps its place.
  void cancel_lock(OriginEpoch& access, const Window& window);
  /// `access` has been told to unlock. If it has not finished, it does so in the background.
  void retire(OriginEpoch& access, const Window* window) noexcept {
    if (access.retire()) return;
    access.window = window;
    finishing_.push_back(access);
  }
  [[nodiscard]] bool is_finishing(const Window* window) const noexcept {
    return std::any_of(finishing_.begin(), finishing_.end(),
                       [&](const OriginEpoch& access) { return access.window == window; });
  }

  bool on_run(Rank from, std::uint32_t slot, Bytes records) {
    const SoftwarePool* pool = pools_.find(from);
    return pool != nullptr && slot < pool->by_slot.size() &&
           pool->by_slot[slot]->on_replies(records);
  }

  void on_lost(Rank peer, Errc cause) {
    for (const auto& access : hardware_.all) access->on_lost(peer, cause);
    lock_recovery_.on_lost(peer);
    if (pools_.find(peer) == nullptr) return;
    for (const auto& access : pools_.find(peer)->by_slot) access->on_lost(cause);
  }

 private:
  [[nodiscard]] bool has_too_many_finishing(const Part& part, LockKind kind) const noexcept;

  void note_asking(OriginEpoch& access, LockKind kind, const void* thread,
                   const void* epoch) noexcept {
    access.asked_by_thread = thread;
    access.asked_by_epoch = epoch;
    if (kind != LockKind::none) ungranted_.push_back(access);
  }

  SoftwareEpoch* acquire(Rank peer) {
    SoftwarePool& pool =
        pools_.find(peer) != nullptr ? *pools_.find(peer) : pools_.make(peer, errands_);
    ++pool.uses;
    if (pool.free.empty() && !grow(pool, peer)) return nullptr;
    SoftwareEpoch* access = pool.free.back();
    pool.free.pop_back();
    return access;
  }

  bool grow(SoftwarePool& pool, Rank peer) {
    const auto slot = static_cast<std::uint32_t>(pool.by_slot.size());
    if (slot == most_slots) return false;
    pool.by_slot.push_back(std::make_unique<SoftwareEpoch>(peers_.connect(peer), slot, pool));
    pool.free.reserve(pool.by_slot.capacity());  // so that retiring never allocates
    pool.free.push_back(pool.by_slot.back().get());
    return true;
  }

  transport::Peers& peers_;
  TargetSide& target_side_;
  PendingOpPool<SoftwareOp> errands_;
  base::List<OriginEpoch, &OriginEpoch::ungranted_hook> ungranted_;
  base::List<OriginEpoch, &OriginEpoch::finishing_hook> finishing_;
  base::List<LazyHolder, &LazyHolder::hook> lazy_holders_;
  pools::PerPeer<SoftwarePool> pools_;
  HardwarePool hardware_;
  LockRecovery lock_recovery_;
};

}  // namespace oriel::rma
