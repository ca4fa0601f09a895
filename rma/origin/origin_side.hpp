// All of an endpoint's `OriginEpoch`s: their pools, the order of their locks, and their replies.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>

#include "rma/hardware/lock_recovery.hpp"
#include "rma/origin/software_epoch.hpp"
#include "rma/target/target_side.hpp"
#include "rma/window.hpp"
#include "transport/peers.hpp"
#include "transport/transport.hpp"

namespace oriel::rma {

class OriginSide {
 public:
  /// `device` is null unless the wire has one.
  OriginSide(transport::Peers& peers, TargetSide& target_side, drivers::rdma::Device* device)
      : peers_(peers),
        target_side_(target_side),
        pools_(peers.size(), peers.reaper()),
        hardware_{device, peers.rank()},
        lock_recovery_(peers, target_side, hardware_) {}

  LockRecovery& lock_recovery() noexcept { return lock_recovery_; }
  /// Counts the failures of the `OriginEpoch`s that point to it.
  std::uint64_t& failures() noexcept { return failures_; }
  /// Of the last poll.
  [[nodiscard]] Time now() const noexcept { return peers_.transport().now(); }

  /// Whether `thread` has requested a lock in an epoch other than `owner`, and may not hold it yet.
  /// To request another now could take the two out of order. A thread's ungranted locks are
  /// therefore all one epoch's, and the first decides.
  [[nodiscard]] bool has_ungranted_lock(const void* thread, const void* owner) const noexcept {
    const auto first = std::ranges::find(ungranted_, thread, &OriginEpoch::thread);
    return first != ungranted_.end() && first->owner != owner;
  }

  /// Counts `holder` until its hook is unlinked.
  void add_lazy_holder(LazyHolder& holder) noexcept { lazy_holders_.push_back(holder); }
  /// The oldest that `thread` has on another window than this, or null.
  [[nodiscard]] const LazyHolder* outer_holder(const void* thread,
                                               const Window& window) const noexcept {
    const auto found = std::ranges::find_if(lazy_holders_, [&](const LazyHolder& holder) {
      return holder.thread == thread && holder.backoff != &window.backoff;
    });
    return found != lazy_holders_.end() ? &*found : nullptr;
  }

  /// Whether a request for `part` must wait for earlier epochs to finish. That bounds the memory,
  /// here and at the target, of a program that keeps timing out and trying again.
  [[nodiscard]] bool is_backlogged(const Part& part, LockKind kind) const noexcept {
    return !finishing_.empty() && has_too_many_finishing(part, kind);
  }

  /// Requests the lock on the part at `target` in `window`. Null if `max_slots` epochs at that peer
  /// are open.
  SoftwareEpoch* open(const Window& window, Rank target, LockKind kind, const void* thread,
                      const void* owner) {
    const Part& part = window.parts[target];
    SoftwareEpoch* epoch = acquire(part.mapped != nullptr ? peers_.rank() : part.peer);
    if (epoch == nullptr) return nullptr;
    note_request(*epoch, kind, thread, owner);
    epoch->open(target, kind, window.config);
    if (part.mapped == nullptr) {
      epoch->ask_for_lock(part.key, kind);
    } else if (epoch->error() == success) {
      // A direct call and not a record, so that it is in the queue before this returns.
      target_side_.epoch_for(epoch->connection(), epoch->slot()).on_lock(part.mapped->key, kind);
    }
    return epoch;
  }

  /// The same for a window on the hardware path.
  HardwareEpoch& open_hardware(const Window& window, Rank target, LockKind kind, const void* thread,
                               const void* owner) {
    HardwareEpoch& epoch = hardware_.epochs.acquire();
    note_request(epoch, kind, thread, owner);
    epoch.open(hardware_, target, window.parts[target].peer, window.remote[target], kind,
               window.config);
    return epoch;
  }

  /// Whether an epoch on the hardware path has work left.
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

  /// For an epoch that is ending before its grant. Takes its request out of the target's queue,
  /// unless it has accepted writes: those must still land, so it keeps its place.
  void cancel_lock(OriginEpoch& epoch, const Window& window);
  /// `epoch` has been told to unlock. If it has not finished, it does so in the background.
  void retire(OriginEpoch& epoch, const Window* window) noexcept {
    if (epoch.retire()) return;
    epoch.window = window;
    finishing_.push_back(epoch);
  }
  [[nodiscard]] bool is_finishing(const Window* window) const noexcept {
    return std::any_of(finishing_.begin(), finishing_.end(),
                       [&](const OriginEpoch& epoch) { return epoch.window == window; });
  }

  /// Whether a cancelled request needs further polls here to leave its lock: on the hardware path,
  /// or if it has crossed the grant of a mapped part. It needs no other process.
  [[nodiscard]] bool is_withdrawing() const noexcept {
    return std::any_of(finishing_.begin(), finishing_.end(),
                       [](const OriginEpoch& epoch) { return epoch.is_withdrawing; });
  }
  /// Leaves those to later polls.
  void stop_awaiting_withdrawals() noexcept {
    for (OriginEpoch& epoch : finishing_) epoch.is_withdrawing = false;
  }

  bool on_run(Rank from, std::uint32_t slot, Bytes records) {
    const SoftwarePool* pool = pools_.find(from);
    return pool != nullptr && slot < pool->by_slot.size() &&
           pool->by_slot[slot]->on_replies(records);
  }

  void on_lost(Rank peer, Errc cause) {
    hardware_.epochs.for_each([=](HardwareEpoch& epoch) { epoch.on_lost(peer, cause); });
    lock_recovery_.on_lost(peer);
    if (pools_.find(peer) == nullptr) return;
    for (const auto& epoch : pools_.find(peer)->by_slot) epoch->on_lost(cause);
  }

 private:
  [[nodiscard]] bool has_too_many_finishing(const Part& part, LockKind kind) const noexcept;

  void note_request(OriginEpoch& epoch, LockKind kind, const void* thread,
                    const void* owner) noexcept {
    epoch.thread = thread;
    epoch.owner = owner;
    if (kind != LockKind::none) ungranted_.push_back(epoch);
  }

  SoftwareEpoch* acquire(Rank peer) {
    SoftwarePool& pool =
        pools_.find(peer) != nullptr ? *pools_.find(peer) : pools_.make(peer, ops_);
    ++pool.uses;
    if (pool.free.empty()) [[unlikely]] {
      const auto slot = static_cast<std::uint32_t>(pool.by_slot.size());
      if (slot == max_slots) return nullptr;
      pool.free.reserve(std::bit_ceil(slot + 1));  // so that retiring never allocates
      return pool.by_slot
          .emplace_back(std::make_unique<SoftwareEpoch>(peers_.connect(peer), slot, pool))
          .get();
    }
    SoftwareEpoch* epoch = pool.free.back();
    pool.free.pop_back();
    return epoch;
  }

  transport::Peers& peers_;
  TargetSide& target_side_;
  std::uint64_t failures_ = 0;
  PendingOpPool<SoftwareOp> ops_;
  base::List<OriginEpoch, &OriginEpoch::ungranted_hook> ungranted_;
  base::List<OriginEpoch, &OriginEpoch::finishing_hook> finishing_;
  base::List<LazyHolder, &LazyHolder::hook> lazy_holders_;
  pools::PerPeer<SoftwarePool> pools_;
  HardwarePool hardware_;
  LockRecovery lock_recovery_;
};

}  // namespace oriel::rma
