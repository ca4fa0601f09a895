// An endpoint's accesses to other ranks' windows, and the order in which they ask for locks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "rma/hardware/census.hpp"
#include "rma/host.hpp"
#include "rma/software_access.hpp"
#include "rma/window.hpp"
#include "transport/peers.hpp"
#include "transport/transport.hpp"

namespace oriel::rma {

/// A `lock_all` epoch that takes its locks on first use, and has asked for one.
struct LazyHolder {
  const void* thread = nullptr;
  const Window* window = nullptr;
  pools::ListHook hook;
};

class Guest {
 public:
  /// `device` is null unless the wire has one.
  Guest(transport::Peers& peers, Host& host, match::Store& store, drivers::rdma::Device* device)
      : peers_(peers),
        host_(host),
        errands_(store),
        pools_(peers.size(), peers.sweeper()),
        hardware_{device, peers.rank(), Errands<Transfer>(store)},
        census_(peers, host, hardware_) {}

  Census& census() noexcept { return census_; }
  /// Of the last poll.
  [[nodiscard]] Time now() const noexcept { return peers_.transport().now(); }

  /// Whether `thread` has asked for a lock, outside `epoch`, that it may not hold yet. To ask for
  /// another now could take the two out of order. So all that a thread awaits is one epoch's.
  [[nodiscard]] bool awaits_grant(const void* thread, const void* epoch) const noexcept {
    const auto first = std::ranges::find(ungranted_, thread, &Access::asked_by_thread);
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
  SoftwareAccess* open(const Window& window, Rank target, LockKind kind, const void* thread,
                       const void* epoch) {
    const Part& part = window.parts[target];
    SoftwareAccess* access = acquire(part.mapped != nullptr ? peers_.rank() : part.peer);
    if (access == nullptr) return nullptr;
    note_asking(*access, kind, thread, epoch);
    access->open(target, kind, window.terms);
    if (part.mapped == nullptr) {
      access->ask_for_lock(part.key, kind);
    } else if (access->error() == success) {
      // Without a record, so that it has its place in the queue before this call returns.
      host_.visit(access->connection(), access->slot()).on_lock(part.mapped->key, kind);
    }
    return access;
  }

  /// The same for a window on the hardware path.
  HardwareAccess& open_hardware(const Window& window, Rank target, LockKind kind,
                                const void* thread, const void* epoch) {
    if (hardware_.free.empty()) {
      hardware_.all.push_back(std::make_unique<HardwareAccess>(hardware_));
      hardware_.free.reserve(hardware_.all.capacity());  // so that retiring never allocates
      hardware_.free.push_back(hardware_.all.back().get());
    }
    HardwareAccess& access = *hardware_.free.back();
    hardware_.free.pop_back();
    note_asking(access, kind, thread, epoch);
    access.open(target, window.parts[target].peer, window.remote[target], kind, window.terms);
    return access;
  }

  /// Whether an access on the hardware path has work left.
  [[nodiscard]] bool is_busy() const noexcept {
    return !hardware_.busy.empty() || census_.owes_answers();
  }
  /// Advances those. Returns whether any has got further.
  [[gnu::noinline]] bool poll(Time now) {
    hardware_.now = now;
    census_.answer();
    bool worked = false;
    for (auto next = hardware_.busy.begin(); next != hardware_.busy.end();) {
      worked |= next++->advance();
    }
    return worked;
  }

  /// For an access whose epoch is ending without its answer. Takes its request out of the target's
  /// queue, unless it has accepted writes: those still land, so it keeps its place.
  void cancel_lock(Access& access, const Window& window);
  /// `access` has been told to unlock. If it has not finished, it does so in the background.
  void retire(Access& access, const Window* window) noexcept {
    if (access.retire()) return;
    access.window = window;
    finishing_.push_back(access);
  }
  [[nodiscard]] bool is_finishing(const Window* window) const noexcept {
    return std::any_of(finishing_.begin(), finishing_.end(),
                       [&](const Access& access) { return access.window == window; });
  }

  bool on_run(Rank from, std::uint32_t slot, Bytes records) {
    const AccessPool* pool = pools_.find(from);
    return pool != nullptr && slot < pool->by_slot.size() &&
           pool->by_slot[slot]->on_replies(records);
  }

  void on_lost(Rank peer, Errc cause) {
    for (const auto& access : hardware_.all) access->on_lost(peer, cause);
    census_.on_lost(peer);
    if (pools_.find(peer) == nullptr) return;
    for (const auto& access : pools_.find(peer)->by_slot) access->on_lost(cause);
  }

 private:
  [[nodiscard]] bool has_too_many_finishing(const Part& part, LockKind kind) const noexcept;

  void note_asking(Access& access, LockKind kind, const void* thread, const void* epoch) noexcept {
    access.asked_by_thread = thread;
    access.asked_by_epoch = epoch;
    if (kind != LockKind::none) ungranted_.push_back(access);
  }

  SoftwareAccess* acquire(Rank peer) {
    AccessPool& pool =
        pools_.find(peer) != nullptr ? *pools_.find(peer) : pools_.make(peer, errands_);
    ++pool.uses;
    if (pool.free.empty() && !grow(pool, peer)) return nullptr;
    SoftwareAccess* access = pool.free.back();
    pool.free.pop_back();
    return access;
  }

  bool grow(AccessPool& pool, Rank peer) {
    const auto slot = static_cast<std::uint32_t>(pool.by_slot.size());
    if (slot == most_slots) return false;
    pool.by_slot.push_back(std::make_unique<SoftwareAccess>(peers_.connect(peer), slot, pool));
    pool.free.reserve(pool.by_slot.capacity());  // so that retiring never allocates
    pool.free.push_back(pool.by_slot.back().get());
    return true;
  }

  transport::Peers& peers_;
  Host& host_;
  Errands<SoftwareErrand> errands_;
  pools::List<Access, &Access::ungranted_hook> ungranted_;
  pools::List<Access, &Access::finishing_hook> finishing_;
  pools::List<LazyHolder, &LazyHolder::hook> lazy_holders_;
  pools::PerPeer<AccessPool> pools_;
  HardwarePool hardware_;
  Census census_;
};

}  // namespace oriel::rma
