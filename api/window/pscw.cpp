// Post and wait at the target, start and complete at the origin.
#include <algorithm>
#include <exception>
#include <utility>

#include "api/window/collectives.hpp"
#include "api/window/epochs.hpp"
#include "rma/sync/flush.hpp"
#include "rma/sync/passive_target.hpp"

namespace oriel::detail {
namespace {

using rma::PscwSync;

/// Checks the ranks, and gives them in rising order: as they are, or else sorted in `copy`.
std::span<const Rank> sorted_partners(const WindowState& window, std::span<const Rank> ranks,
                                      std::vector<Rank>& copy, const char* call) {
  for (const Rank rank : ranks) check_rank(window, rank, call);
  if (!std::ranges::is_sorted(ranks)) {
    copy.assign(ranks.begin(), ranks.end());
    std::ranges::sort(copy);
    ranks = copy;
  }
  const auto twice = std::ranges::adjacent_find(ranks);
  if (twice == ranks.end()) return ranks;
  throw Error(Errc::invalid_argument,
              fmt::format("{} rank {} twice; name each rank once", call, *twice));
}

void check_can_begin(const WindowState& window, PscwSync::Role role, const char* call) {
  if (window.sync->is_open(role)) raise(Errc::epoch_open, call);
  if (const Failure revocation = window.sync->revocation(); revocation.cause != success) {
    window.node->note_reported(revocation.cause);
    throw error_for(revocation, call);
  }
}

Failure await_signals(WindowState& window, PscwSync::Role role, Deadline deadline) {
  Failure failure;
  WaitMonitor wait(*window.node, deadline);
  failure.cause = window.node->executor.run(deadline, [&] {
    const base::Completion* awaited = nullptr;
    failure = window.sync->poll(role, awaited);
    if (failure.cause == Errc::would_block) wait.check_signal(window.sync->group(), *awaited);
    return failure.cause;
  });
  return failure;
}

/// Ends an access epoch, whether or not every target answers. Where it can, *completed* shares a
/// frame with the operations and the epoch's end, so the target's wait takes no round trip.
struct CompleteCommand {
  Errc step() {
    if (std::exchange(may_complete_early, false)) {
      for (const rma::OriginEpoch* target : state.origin_epochs()) {
        if (rma::is_done_before_messages(state, *target)) sync.complete_early(target->target());
      }
    }
    return unlock.step(state) ? finish() : Errc::would_block;
  }
  void expire() {
    unlock.expire(state);
    finish();
  }
  Errc finish() {
    if (unlock.failure.cause != success) {
      failure = error_for(unlock.failure, "complete");
      state.give_up();
    }
    sync.end(PscwSync::access, unlock.failure);
    state.node->runtime.engine().transmit();
    retire(state, failure, ending);
    return success;
  }

  EpochState& state;
  const Ending& ending;
  rma::Unlock unlock;
  PscwSync& sync = *state.owner->sync;
  bool may_complete_early = unlock.failure.cause == success;
  std::optional<Error> failure = std::nullopt;
};

std::optional<Error> end_exposure(WindowState& window, Failure outcome, Ending ending) {
  std::optional<Error> failure;
  if (outcome.cause != success) failure = error_for(outcome, "wait for an exposure");
  window.node->executor.call([&] {
    window.sync->end(PscwSync::exposure, outcome);
    if (failure) {
      window.node->runtime.engine().transmit();
      keep_failure(window, *failure, ending);
    }
    leave_window(window);
  });
  return failure;
}

// Returns whether the exposure has ended, which at the deadline it does unless this is a test.
bool await_exposure(WindowState* window, Deadline deadline, bool is_test) {
  if (window == nullptr) raise(Errc::no_epoch, "wait for an exposure");
  NodeState& node = *live(window).node;
  const Failure outcome = await_signals(*window, PscwSync::exposure, deadline);
  if (is_test && outcome.cause == Errc::timed_out) return false;
  if (const auto failure = end_exposure(*window, outcome, {})) throw_reported(node, *failure);
  return true;
}

}  // namespace

EpochName start_access(WindowState* window, std::span<const Rank> targets, Promise promises) {
  std::vector<Rank> copy;
  targets = sorted_partners(live_in_group(window, "start"), targets, copy, "start with");
  check_promises(promises, Promise::no_check, "start");
  return window->node->executor.call([&, exceptions = std::uncaught_exceptions()] {
    check_can_begin(*window, PscwSync::access, "start");
    const EpochName name =
        begin_epoch(*window, EpochState::Kind::started, rma::LockKind::none, exceptions);
    window->sync->begin(PscwSync::access, targets, has(promises, Promise::no_check));
    state_of(name).restrict(*window->sync);
    return name;
  });
}

Errc await_post(EpochName name, Deadline deadline) {
  EpochState& state = state_of(name);
  WaitMonitor wait(*state.node, deadline);
  const auto step = [&] {
    const base::Completion* signal = is_current(name) ? state.awaited_post(name.rank) : nullptr;
    if (signal == nullptr) return success;
    wait.check_signal(state.owner->sync->group(), *signal);
    return Errc::would_block;
  };
  return state.node->executor.run(deadline, step,
                                  [name] { return_buffers_after(name, Errc::timed_out); });
}

// It waits for every target's post, touched or not, so that none is left to open the next epoch.
std::optional<Error> end_started(EpochName name, Ending ending) {
  EpochState& state = state_of(name);
  const Failure posts = ending.deadline
                            ? await_signals(*state.owner, PscwSync::access, *ending.deadline)
                            : Failure{Errc::timed_out};
  rma::Unlock unlock(posts.cause == success);
  unlock.failure = posts;
  __sync_synchronize();  // completes this thread's stores to mapped parts
  CompleteCommand command{state, ending, unlock};
  state.node->executor.run(
      ending.deadline.value_or(Deadline()), [&command] { return command.step(); },
      [&command] { command.expire(); });
  return std::move(command.failure);
}

int post(WindowState* window, std::span<const Rank> origins, Promise promises) {
  std::vector<Rank> copy;
  origins = sorted_partners(live_in_group(window, "post"), origins, copy, "post to");
  check_promises(promises, Promise::no_check | Promise::no_store | Promise::no_put, "post");
  window->node->executor.call([&] {
    check_can_begin(*window, PscwSync::exposure, "post");
    check_epoch_may_begin(*window);
    ++window->open_epochs;
    window->sync->begin(PscwSync::exposure, origins, has(promises, Promise::no_check));
    window->node->runtime.engine().transmit();
  });
  return std::uncaught_exceptions();
}

bool test_exposure(WindowState* window, Deadline until) {
  return await_exposure(window, until, true);
}

void wait_exposure(WindowState* window, Deadline deadline) {
  await_exposure(window, deadline, false);
}

void drop_exposure(WindowState* window, int exceptions_at_start) noexcept {
  if (window->node == nullptr || window->node->birth.is_inherited()) return;
  const bool waits = std::uncaught_exceptions() <= exceptions_at_start;
  end_exposure(*window,
               waits ? await_signals(*window, PscwSync::exposure, {}) : Failure{Errc::timed_out},
               {.deadline = {}, .keeps_failure = waits});
}

}  // namespace oriel::detail
