// The lock on a mapped part, between the processes that map it. It needs no help from the owner.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "rma/lock/robust_spin_lock.hpp"
#include "rma/records.hpp"

namespace oriel::rma {

/// Orders those who wait, across processes. Lower goes first.
using Ticket = std::uint64_t;
inline constexpr Ticket no_ticket = 0;
inline constexpr Ticket overtaking_ticket = 1;
/// For a request that has not queued, and so is behind all that have.
inline constexpr Ticket latest_ticket = std::numeric_limits<Ticket>::max();

/// One process's handle. Each process has one entry, which says what it holds and the ticket of its
/// first waiter; its `LockQueue` orders the rest. So the state names every holder, and what a dead
/// one held can be taken back.
class InterprocessLock {
 public:
  /// How many zeroed, cache-aligned bytes it needs for that many processes.
  static constexpr std::size_t size_for(std::size_t slots) noexcept {
    return sizeof(Summary) + slots * sizeof(Entry);
  }
  InterprocessLock(std::byte* memory, std::size_t slots, LocalProcess process) noexcept
      : summary_(*reinterpret_cast<Summary*>(memory)),
        entries_(reinterpret_cast<Entry*>(memory + sizeof(Summary)), slots),
        mine_(entries_[process.slot]),
        process_(process) {}

  /// Takes it for a request that conflicts with no holder in this process, unless another process
  /// holds it in a conflicting mode or has waited longer.
  bool try_take(LockKind kind, Ticket ticket) noexcept {
    const Guard guard(*this);
    if (is_closed() || summary_.has_writer ||
        (kind == LockKind::exclusive && summary_.holders != 0) ||
        (has_waiters() && kind != LockKind::overtaking && first_ticket() < ticket)) {
      return false;
    }
    summary_.has_writer = kind == LockKind::exclusive;
    if (mine_.hold == Hold::none) ++summary_.holders;
    mine_.hold = summary_.has_writer ? Hold::exclusive : Hold::shared;
    return true;
  }
  /// Whether any process has a request queued.
  [[nodiscard]] bool is_contended() noexcept {
    const Guard guard(*this);
    return has_waiters();
  }
  /// Queues a request behind all others, or an overtaking one ahead of them.
  Ticket join(LockKind kind) noexcept;
  /// Says whether this process still holds it and who waits first here, and wakes whoever is next.
  void update(bool holds, Ticket first_waiter) noexcept {
    bool others_wait = false;
    {
      const Guard guard(*this);
      if (!holds && mine_.hold != Hold::none) {
        mine_.hold = Hold::none;
        summary_.has_writer = false;
        --summary_.holders;
      }
      others_wait = has_waiters();
      if (others_wait) {
        wait_with(first_waiter);
        note_change();
      }
    }
    if (others_wait) wake_next();
  }

  /// Changes whenever a waiter may be able to proceed.
  [[nodiscard]] std::uint32_t version() const noexcept {
    return summary_.version.load(std::memory_order_acquire);  // pairs with `note_change`
  }
  /// Whether nobody can take it any more.
  [[nodiscard]] bool is_closed() const noexcept {
    return summary_.is_closed.load(std::memory_order_relaxed);
  }
  void close() noexcept;
  /// Only a holder may read or set this. The guard orders it with the next holder.
  [[nodiscard]] bool has_owner_died() const noexcept { return summary_.has_owner_died; }
  void set_owner_died(bool has_owner_died) noexcept { summary_.has_owner_died = has_owner_died; }
  /// Takes back what dead processes held or waited for. A dead writer sets `has_owner_died`.
  void reap() noexcept;

 private:
  enum class Hold : std::uint8_t { none, shared, exclusive };

  // A field that is not atomic is used only under the guard, or by a holder of the lock.
  struct Entry {
    std::atomic<Ticket> ticket;
    Hold hold;
  };
  struct Summary {
    RobustSpinLock::Word guard;
    std::atomic<std::uint32_t> version;
    std::atomic<bool> is_closed;
    std::uint16_t holders;  // this and the next two can be worked out again from the entries
    std::uint16_t waiters;
    bool has_writer;
    bool has_owner_died;
    Ticket tickets_given;
  };

  /// Holds the spin lock. If its last holder died with it, rebuilds the summary from the entries.
  class Guard : public RobustSpinLock {
   public:
    explicit Guard(InterprocessLock& lock) noexcept
        : RobustSpinLock(lock.summary_.guard, lock.process_) {
      if (has_owner_died()) [[unlikely]]
        lock.recount();
    }
  };

  [[nodiscard]] bool has_waiters() const noexcept { return summary_.waiters != 0; }
  [[nodiscard]] Ticket first_ticket() const noexcept;
  void wait_with(Ticket ticket) noexcept;
  /// Call it under the guard: if this process dies before it does, `recount` does it instead.
  void note_change() noexcept { summary_.version.fetch_add(1, std::memory_order_release); }
  void wake_next() noexcept;
  void recount() noexcept;

  Summary& summary_;
  std::span<Entry> entries_;
  Entry& mine_;
  LocalProcess process_;
};

}  // namespace oriel::rma
