// Opening and closing epochs, and flushing them.
#include <algorithm>
#include <exception>

#include "api/window/epoch_failure.hpp"

namespace oriel::detail {
namespace {

using dataplane::this_thread;

EpochName begin(WindowState& window, Lock mode, bool may_overtake, Rank rank) {
  throw_unreported(window);
  NodeState& node = window.group.node;
  EpochState& state = node.windows.epochs.acquire();
  if (state.node == nullptr) state.node = &node;
  state.window = &window;
  state.exceptions_at_start = std::uncaught_exceptions();
  state.timed_out = false;
  state.epoch.begin(node.member.endpoint().guest, window.layout, mode, may_overtake);
  ++window.open_epochs;
  return {&state, state.serial, rank};
}

// Waits until `reached` is true of each access in turn. Other threads may touch more ranks
// meanwhile, so the list is read anew each time.
template <class Reached>
Failure await_each(Turn& turn, EpochName name, Deadline deadline, Reached reached) {
  Failure failure{success, name.rank};
  std::size_t next = 0;
  failure.cause = turn.wait(deadline, [&] {
    if (!is_open(name)) return Errc::no_epoch;
    for (const auto accesses = name.state->epoch.touched(); next < accesses.size(); ++next) {
      failure.rank = accesses[next]->target();
      if (const Errc outcome = reached(*accesses[next]); outcome != success) return outcome;
    }
    return success;
  });
  return failure;
}

// The name is stale from the start, so that no other thread adds to an epoch that is unlocking.
// A target's failure does not cut short the wait for the others.
Failure end(Turn& turn, EpochState& state, std::optional<Deadline> deadline) {
  state.unlocking_serial = state.serial++;
  const auto accesses = state.epoch.touched();
  for (rma::Access* access : accesses) access->unlock();
  Failure failure;
  for (rma::Access* access : accesses) {
    const Errc outcome =
        deadline ? turn.wait(*deadline, [&] { return access->unlocked(); }) : Errc::timed_out;
    if (outcome == success) continue;
    access->let_go();
    if (failure.cause == success) failure = {outcome, access->target()};
  }
  if (failure.cause != success) turn.transmit();
  state.epoch.end();
  state.unlocking_serial.reset();
  --state.window->open_epochs;
  state.node->windows.epochs.release(state);
  return failure;
}

void collect(WindowState* window) {
  if (window->freed && window->open_epochs == 0) delete window;
}

// If the lock cannot be had, the epoch ends before anyone has seen it.
void acquire(Turn& turn, EpochName name, Rank rank, bool until_granted, Deadline deadline) {
  rma::Epoch& epoch = name.state->epoch;
  const Errc outcome = turn.wait(deadline, [&] {
    const Errc asked = epoch.touch(rank, this_thread());
    if (asked != success) return asked;
    return until_granted ? epoch.access_to(rank)->granted() : epoch.access_to(rank)->error();
  });
  if (outcome == success) return;
  end(turn, *name.state, std::nullopt);
  throw error_for({outcome, rank}, "lock");
}

Failure flush_one(Turn& turn, EpochName name, Reach reach, Deadline deadline) {
  rma::Epoch& epoch = name.state->epoch;
  if (!epoch.contains(name.rank)) return {Errc::invalid_rank, name.rank};
  std::optional<std::uint64_t> ticket;
  const auto check = [&] {
    if (!is_open(name)) return Errc::no_epoch;
    if (reach == Reach::local) {
      const rma::Access* access = epoch.access_to(name.rank);
      return access != nullptr ? access->transferred() : success;
    }
    if (!ticket) {
      if (const Errc asked = epoch.touch(name.rank, this_thread()); asked != success) return asked;
      ticket = epoch.access_to(name.rank)->flush();
    }
    return epoch.access_to(name.rank)->flushed(*ticket);
  };
  return {turn.wait(deadline, check), name.rank};
}

Failure flush_all(Turn& turn, EpochName name, Reach reach, Deadline deadline) {
  if (reach == Reach::local) {
    return await_each(turn, name, deadline,
                      [](rma::Access& access) { return access.transferred(); });
  }
  for (rma::Access* access : name.state->epoch.touched()) access->flush();
  const rma::Access* current = nullptr;
  std::uint64_t ticket = 0;
  return await_each(turn, name, deadline, [&](rma::Access& access) {
    if (std::exchange(current, &access) != &access) ticket = access.flush();
    return access.flushed(ticket);
  });
}

Failure flush_some(Turn& turn, EpochName name, Reach reach, Deadline deadline) {
  if (!is_open(name)) return {Errc::no_epoch, name.rank};
  return name.rank == every_rank ? flush_all(turn, name, reach, deadline)
                                 : flush_one(turn, name, reach, deadline);
}

}  // namespace

EpochName lock(WindowState* window, Rank rank, Lock mode, Deadline deadline) {
  const collective::Place place = live(window).group.group.place();
  if (rank < 0 || rank >= place.size) {
    raise(Errc::invalid_rank, fmt::format("lock on rank {} in a group of {}", rank, place.size));
  }
  Turn turn(window->group.node.seat);
  const EpochName name = begin(*window, mode, false, rank);
  acquire(turn, name, rank, rank == place.rank, deadline);
  return name;
}

EpochName lock_all(WindowState* window, Acquire when, Deadline deadline) {
  Turn turn(live(window).group.node.seat);
  const EpochName name = begin(*window, Lock::shared, when == Acquire::on_first_use, every_rank);
  if (when == Acquire::in_rank_order) {
    for (Rank rank = 0; name.state->epoch.contains(rank); ++rank) {
      acquire(turn, name, rank, true, deadline);
    }
  }
  return name;
}

void unlock(EpochName name, Deadline deadline) {
  Turn turn(node_of(name, "unlock").seat);
  WindowState* window = name.state->window;
  const Failure failure = end(turn, *name.state, deadline);
  collect(window);
  if (failure.cause != success) throw error_for(failure, "unlock");
}

void drop_epoch(EpochName name) noexcept {
  EpochState& state = *name.state;
  Turn turn(state.node->seat);
  WindowState* window = state.window;
  const bool waits = !state.timed_out && std::uncaught_exceptions() <= state.exceptions_at_start;
  const Failure failure = end(turn, state, waits ? std::optional(Deadline()) : std::nullopt);
  if (waits && failure.cause != success && !window->unreported) {
    window->unreported = error_for(failure, "an earlier epoch's unlock");
  }
  collect(window);
}

void flush(EpochName name, Reach reach, Deadline deadline) {
  Turn turn(node_of(name, "flush").seat);
  const Failure failure = flush_some(turn, name, reach, deadline);
  if (failure.cause == success) [[likely]] {
    // Once all has been seen to complete, an earlier timeout is no reason not to wait at the end.
    const bool covers_all = name.rank == every_rank || name.state->epoch.touched().size() == 1;
    if (reach == Reach::remote && covers_all) name.state->timed_out = false;
    return;
  }
  let_go_after(name, failure.cause);
  throw error_for(failure, "flush");
}

std::error_code try_flush(EpochName name) noexcept {
  if (name.state == nullptr) return Errc::no_epoch;
  Turn turn(name.state->node->seat);
  const auto check = [&](rma::Access& access) { return access.flushed(access.flush()); };
  rma::Epoch& epoch = name.state->epoch;
  const Errc outcome = try_twice(turn, [&] {
    if (!is_open(name)) return Errc::no_epoch;
    if (name.rank != every_rank) {
      if (!epoch.contains(name.rank)) return Errc::invalid_rank;
      const Errc asked = epoch.touch(name.rank, this_thread());
      return asked == success ? check(*epoch.access_to(name.rank)) : asked;
    }
    Errc worst = success;  // any failure outranks `would_block`
    for (rma::Access* access : epoch.touched()) worst = std::max(worst, check(*access));
    return worst;
  });
  let_go_after(name, outcome);
  return code_of(outcome);
}

}  // namespace oriel::detail
