// Post and wait at the target, start and complete at the origin.
#include <algorithm>
#include <exception>

#include "api/window/collectives.hpp"
#include "api/window/epochs.hpp"
#include "rma/sync/flush.hpp"

namespace oriel::detail {
namespace {

using rma::PscwSync;
using Partner = PscwSync::Partner;

std::vector<Partner> partners_of(const WindowState& window, std::span<const Rank> ranks,
                                 const char* call) {
  std::vector<Partner> partners;
  partners.reserve(ranks.size());
  for (const Rank rank : ranks) {
    check_rank(window, rank, call);
    partners.push_back({rank});
  }
  std::ranges::sort(partners, {}, &Partner::rank);
  const auto twice = std::ranges::adjacent_find(partners, {}, &Partner::rank);
  if (twice == partners.end()) return partners;
  throw Error(Errc::invalid_argument,
              fmt::format("{} rank {} twice; name each rank once", call, twice->rank));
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

// Where it can, *completed* shares a frame with the operations, and the target's wait ends a round
// trip sooner than if it followed the flush.
void complete_early(EpochState& state) {
  state.node->executor.call([&state] {
    for (const rma::OriginEpoch* target : state.origin_epochs()) {
      if (rma::is_done_before_messages(state, *target)) {
        state.owner->sync->complete_early(target->target());
      }
    }
  });
}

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
  std::vector<Partner> partners =
      partners_of(live_in_group(window, "start"), targets, "start with");
  check_promises(promises, Promise::no_check, "start");
  return window->node->executor.call([&, exceptions = std::uncaught_exceptions()] {
    check_can_begin(*window, PscwSync::access, "start");
    const EpochName name =
        begin_epoch(*window, EpochState::Kind::started, rma::LockKind::none, exceptions);
    window->sync->begin(PscwSync::access, std::move(partners), has(promises, Promise::no_check));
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
  WindowState& window = *state.owner;
  Failure outcome{Errc::timed_out};
  if (ending.deadline) outcome = await_signals(window, PscwSync::access, *ending.deadline);
  if (outcome.cause == success) {
    complete_early(state);
    outcome = await_flush(name, Reach::remote, *ending.deadline);
  }
  std::optional<Error> failure;
  if (outcome.cause != success) failure = error_for(outcome, "complete");

  window.node->executor.call([&] {
    window.sync->end(PscwSync::access, outcome);
    abandon(state, failure, ending);
  });
  return failure;
}

int post(WindowState* window, std::span<const Rank> origins, Promise promises) {
  std::vector<Partner> partners = partners_of(live_in_group(window, "post"), origins, "post to");
  check_promises(promises, Promise::no_check | Promise::no_store | Promise::no_put, "post");
  window->node->executor.call([&] {
    check_can_begin(*window, PscwSync::exposure, "post");
    check_epoch_may_begin(*window);
    ++window->open_epochs;
    window->sync->begin(PscwSync::exposure, std::move(partners), has(promises, Promise::no_check));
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
