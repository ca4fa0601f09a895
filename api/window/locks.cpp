// Passive-target epochs: taking locks, and releasing them.
#include <exception>

#include "api/window/epochs.hpp"

namespace oriel::detail {
namespace {

using rma::LockKind;

/// The locks that an epoch asks for before it is handed out.
struct Wanted {
  LockKind kind;
  Rank next;
  Rank end;
  bool awaits_grants;
};

Errc acquire(EpochState& state, Wanted& wanted, const void* thread) {
  for (; wanted.next < wanted.end; ++wanted.next) {
    Errc outcome = state.touch(wanted.next, thread);
    if (const rma::OriginEpoch* epoch = state.origin_epoch_at(wanted.next)) {
      outcome = wanted.awaits_grants ? epoch->granted() : epoch->placed();
    }
    if (outcome != success) return outcome;
  }
  return success;
}

// A mapped part whose lock is free. If it is not, `name` is an epoch that has touched nothing.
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
[[gnu::noinline]] EpochName begin_locked(WindowState& window, Wanted wanted, int exceptions,
                                         Deadline deadline, EpochName name = {}) {
  const void* thread = dataplane::this_thread();
  const auto give_up = [&name] {
    state_of(name).cancel_locks();
    abandon(state_of(name));
  };
  const auto step = [&] {
    if (name.state == nullptr) {
      if (*window.options.no_locks) raise(Errc::locks_disabled, "lock");
      name = begin_epoch(window, EpochState::Kind::locked, wanted.kind, exceptions);
    }
    const Errc outcome = acquire(state_of(name), wanted, thread);
    if (outcome != success && outcome != Errc::would_block) give_up();
    return outcome;
  };
  // A request that is merely not in the target's queue yet gets there by itself.
  bool is_asked = false;
  const Errc outcome = window.node->executor.run(deadline, step, [&] {
    is_asked = !wanted.awaits_grants && state_of(name).touched() != 0;
    if (!is_asked) give_up();
  });
  if (outcome == success || is_asked) return name;
  await_withdrawals(*window.node);
  throw_reported(*window.node, error_for({outcome, wanted.next}, "lock"));
}

/// One target's failure does not cut short the wait for the others.
class Unlock {
 public:
  Unlock(EpochState& state, Ending ending) noexcept : state_(state), ending_(ending) {}

  Errc step() {
    if (!std::exchange(has_begun_, true)) {
      if (const std::optional<Rank> rank = state_.freed_target()) note({Errc::window_freed, *rank});
      if (ending_.deadline) state_.mark_consistent();
      start_unlock(state_);
    }
    for (const auto epochs = state_.origin_epochs(); next_ < epochs.size(); ++next_) {
      rma::OriginEpoch& epoch = *epochs[next_];
      Errc outcome = ending_.deadline ? epoch.unlocked() : Errc::timed_out;
      if (outcome == Errc::would_block) return outcome;
      if (outcome == success && epoch.take_refusal()) outcome = Errc::not_attached;
      if (outcome != success) note({outcome, epoch.target()});
    }
    finish();
    return success;
  }
  void expire() {
    note({Errc::timed_out, state_.origin_epochs()[next_]->target()});
    finish();
  }

  std::optional<Error> failure;
  bool is_withdrawing = false;

 private:
  [[gnu::noinline]] void note(Failure first) {
    if (!failure) failure = error_for(first, "unlock");
  }
  void finish() {
    if (failure) {
      state_.cancel_locks();
      finish_in_background(state_);
    }
    retire(state_, failure, ending_);
    is_withdrawing = state_.node->runtime.endpoint().origin_side.is_withdrawing();
  }

  EpochState& state_;
  Ending ending_;
  bool has_begun_ = false;
  std::size_t next_ = 0;
};

}  // namespace

// Loads and stores ask nobody, so the lock on memory that the program can address is waited for.
// So is a repair's, which would otherwise vouch for damage that is yet to be done.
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
  Wanted wanted{LockKind::overtaking, 0, 0, true};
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
  Unlock unlock(state, ending);
  state.node->executor.run(
      ending.deadline.value_or(Deadline()), [&unlock] { return unlock.step(); },
      [&unlock] { unlock.expire(); });
  if (unlock.is_withdrawing) await_withdrawals(*state.node);
  return std::move(unlock.failure);
}

}  // namespace oriel::detail
