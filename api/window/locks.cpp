// Passive-target epochs: taking locks, and releasing them.
#include <exception>

#include "api/window/epochs.hpp"
#include "rma/sync/passive_target.hpp"

namespace oriel::detail {
namespace {

using rma::LockKind;

// The fast path: takes a mapped part's lock if it is free. Otherwise `name` may be left as an epoch
// that has touched nothing, for `begin_locked` to continue.
[[gnu::flatten]] bool begin_held(WindowState& window, Rank rank, LockKind kind, int exceptions,
                                 EpochName& name) {
  return window.view.parts[rank].mapped != nullptr && window.node->executor.call_if_cheap([&] {
    if (*window.options.no_locks) return false;
    name = begin_epoch(window, EpochState::Kind::locked, kind, exceptions);
    return state_of(name).hold_first(rank, dataplane::this_thread());
  });
}

// The program may compute next, with nobody polling, and a cancelled request must not hold up the
// others meanwhile. It leaves in a few round trips of the device, unless the link is failing.
[[gnu::noinline]] void await_withdrawals(NodeState& node) {
  constexpr std::chrono::milliseconds limit(20);
  const auto origin = [&node]() -> rma::OriginSide& { return node.runtime.endpoint().origin_side; };
  node.executor.run(
      limit, [=] { return origin().is_withdrawing() ? Errc::would_block : success; },
      [=] { origin().stop_awaiting_withdrawals(); });
}

// If a lock cannot be had, the epoch ends before anyone has seen it.
[[gnu::noinline]] EpochName begin_locked(WindowState& window, rma::LockSequence wanted,
                                         int exceptions, Deadline deadline, EpochName name = {}) {
  const void* thread = dataplane::this_thread();
  const auto step = [&] {
    if (name.state == nullptr) {
      if (*window.options.no_locks) raise(Errc::locks_disabled, "lock");
      name = begin_epoch(window, EpochState::Kind::locked, wanted.kind, exceptions);
    }
    const Errc outcome = wanted.step(state_of(name), thread);
    if (outcome != success && outcome != Errc::would_block) abandon(state_of(name));
    return outcome;
  };
  // A deferred lock does not time out once it is requested: it reaches the queue in the background.
  bool is_requested = false;
  const Errc outcome = window.node->executor.run(deadline, step, [&] {
    is_requested = !wanted.awaits_grants && state_of(name).touched() != 0;
    if (!is_requested) abandon(state_of(name));
  });
  if (outcome == success || is_requested) return name;
  await_withdrawals(*window.node);
  throw_reported(*window.node, error_for({outcome, wanted.next}, "lock"));
}

/// Ends the epoch, whether or not every target answers.
struct UnlockCommand {
  Errc step() { return unlock.step(state) ? finish() : Errc::would_block; }
  void expire() {
    unlock.expire(state);
    finish();
  }
  Errc finish() {
    if (unlock.failure.cause != success) [[unlikely]] {
      failure = error_for(unlock.failure, "unlock");
      state.give_up();
      state.node->runtime.engine().transmit();
    }
    retire(state, failure, ending);
    // A lazy epoch may have cancelled a probe even if it has succeeded.
    if (failure || state.is_lazy())
      is_withdrawing = state.node->runtime.endpoint().origin_side.is_withdrawing();
    return success;
  }

  EpochState& state;
  const Ending& ending;
  rma::Unlock unlock{ending.deadline.has_value()};
  bool is_withdrawing = false;
  std::optional<Error> failure = std::nullopt;
};

}  // namespace

// A lock is usually deferred, and operations wait for its grant. But the program's own loads and
// stores cannot, so a lock on memory that it can address is waited for. So is a repair's lock, or
// the repair could be declared complete before the writer that it follows has died.
EpochName lock(WindowState* window, Rank rank, Lock mode, Promise promises, Deadline deadline) {
  check_rank(live(window), rank, "lock on");
  check_promises(promises, mode == Lock::repair ? Promise::none : Promise::no_check, "lock");
  const LockKind kind = has(promises, Promise::no_check) ? LockKind::none
                        : mode == Lock::exclusive        ? LockKind::exclusive
                        : mode == Lock::repair           ? LockKind::repairing
                                                         : LockKind::shared;
  const int exceptions = std::uncaught_exceptions();
  EpochName name;
  if (!begin_held(*window, rank, kind, exceptions, name)) {
    const bool waits =
        rank == window->group.rank() || window->flavour == Flavour::shared || mode == Lock::repair;
    name = begin_locked(*window, {kind, rank, rank + 1, waits}, exceptions, deadline, name);
  }
  name.rank = rank;
  return name;
}

EpochName lock_all(WindowState* window, Acquire acquire, Promise promises, Deadline deadline) {
  const auto size = static_cast<int>(live(window).view.parts.size());
  check_promises(promises, Promise::no_check, "lock_all");
  rma::LockSequence wanted{LockKind::overtaking, 0, 0, true};
  if (has(promises, Promise::no_check)) {
    wanted.kind = LockKind::none;
  } else if (acquire == Acquire::in_rank_order || window->flavour == Flavour::shared) {
    wanted = {LockKind::shared, 0, size, true};
  }
  return begin_locked(*window, wanted, std::uncaught_exceptions(), deadline);
}

std::optional<Error> end_locked(EpochName name, Ending ending) {
  EpochState& state = state_of(name);
  if (!state.takes_locks()) __sync_synchronize();  // releasing a lock would have been this fence
  UnlockCommand command{state, ending};
  NodeState& node = *state.node;
  node.executor.run(
      ending.deadline.value_or(Deadline()), [&command] { return command.step(); },
      [&command] { command.expire(); });
  if (command.is_withdrawing) await_withdrawals(node);
  return std::move(command.failure);
}

}  // namespace oriel::detail
