#include "rma/lock/interprocess_lock.hpp"

#include <algorithm>

namespace oriel::rma {

Ticket InterprocessLock::join(LockKind kind) noexcept {
  const Guard guard(*this);
  const bool overtakes = kind == LockKind::overtaking;
  const Ticket ticket = overtaking_ticket + (overtakes ? 0 : ++summary_.tickets_given);
  if (overtakes || mine_.ticket.load(std::memory_order_relaxed) == no_ticket) wait_with(ticket);
  return ticket;
}

[[gnu::noinline]] Ticket InterprocessLock::first_ticket() const noexcept {
  Ticket first = latest_ticket;
  for (const Entry& entry : entries_) {
    const Ticket ticket = entry.ticket.load(std::memory_order_relaxed);
    if (ticket != no_ticket) first = std::min(first, ticket);
  }
  return first;
}

void InterprocessLock::wait_with(Ticket ticket) noexcept {
  if (mine_.ticket.load(std::memory_order_relaxed) != no_ticket) --summary_.waiters;
  if (ticket != no_ticket) ++summary_.waiters;
  mine_.ticket.store(ticket, std::memory_order_relaxed);
}

// Only the first waiter can proceed, and when it does, it wakes the next.
[[gnu::noinline]] void InterprocessLock::wake_next() noexcept {
  const Ticket last_woken = is_closed() ? latest_ticket : first_ticket();
  for (drivers::Slot slot = 0; slot < entries_.size(); ++slot) {
    const Ticket ticket = entries_[slot].ticket.load(std::memory_order_relaxed);
    if (ticket != no_ticket && ticket <= last_woken) process_.neighbours->wake(slot);
  }
}

void InterprocessLock::close() noexcept {
  {
    const Guard guard(*this);
    summary_.is_closed.store(true, std::memory_order_relaxed);
    note_change();
  }
  wake_next();
}

// Asking whether a process is gone is a system call, so that is done outside the guard.
void InterprocessLock::reap() noexcept {
  for (drivers::Slot slot = 0; slot < entries_.size(); ++slot) {
    Entry& entry = entries_[slot];
    const auto is_in_use = [&] {
      const Guard guard(*this);
      return entry.hold != Hold::none || entry.ticket.load(std::memory_order_relaxed) != no_ticket;
    };
    if (&entry == &mine_ || !is_in_use() || !process_.neighbours->is_gone(slot)) continue;
    {
      const Guard guard(*this);
      if (entry.hold == Hold::exclusive) set_owner_died(true);
      entry.hold = Hold::none;
      entry.ticket.store(no_ticket, std::memory_order_relaxed);
      recount();
    }
    wake_next();
  }
}

[[gnu::noinline]] void InterprocessLock::recount() noexcept {
  summary_.holders = summary_.waiters = 0;
  summary_.has_writer = false;
  for (const Entry& entry : entries_) {
    if (entry.hold != Hold::none) ++summary_.holders;
    if (entry.ticket.load(std::memory_order_relaxed) != no_ticket) ++summary_.waiters;
    summary_.has_writer |= entry.hold == Hold::exclusive;
  }
  note_change();
}

}  // namespace oriel::rma
