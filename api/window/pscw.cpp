// Post and wait at the target, start and complete at the origin.
#include <algorithm>
#include <exception>

#include "api/window/collectives.hpp"
#include "api/window/flush.hpp"

namespace oriel::detail {
namespace {

using Signal = rma::PscwSync::Kind;
using Partners = std::optional<std::vector<Partner>>;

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
  if (twice != partners.end()) {
    throw Error(Errc::invalid_argument,
                fmt::format("{} rank {} twice; name each rank once", call, twice->rank));
  }
  return partners;
}

// Once the ranks are out of step, a signal that was meant for an earlier epoch could still come.
void check_can_begin(const WindowState& window, const Partners& partners, const char* call) {
  if (partners) raise(Errc::epoch_open, call);
  if (const Errc cause = window.signals->breakage(); cause != success) {
    window.node->note_reported(cause);
    throw error_for({cause, window.signals->blame(cause, every_rank)}, call);
  }
}

Failure await_signals(WindowState& window, const Partners& partners, Deadline deadline) {
  Failure failure;
  std::size_t next = 0;
  WaitMonitor wait(*window.node, deadline);
  failure.cause = window.node->executor.run(deadline, [&] {
    for (; next < partners->size(); ++next) {
      const auto [rank, signal] = (*partners)[next];
      const Errc outcome = signal != nullptr ? window.signals->outcome_of(*signal) : success;
      if (outcome == success) continue;
      if (outcome == Errc::would_block) wait.check_signal(window.signals->group(), *signal);
      failure.rank = window.signals->blame(outcome, rank);
      return outcome;
    }
    return success;
  });
  return failure;
}

void forget(Partners& partners) {
  for (const Partner& partner : *partners) {
    if (partner.signal != nullptr) rma::PscwSync::forget(*partner.signal);
  }
  partners.reset();
}

std::optional<Error> end_exposure(WindowState& window, Failure outcome, Ending ending) {
  std::optional<Error> failure;
  if (outcome.cause != success) failure = error_for(outcome, "wait for an exposure");
  window.node->executor.call([&] {
    if (failure) revoke(window, outcome.cause, outcome.rank);
    forget(window.origins);
    leave_window(window, failure, ending);
  });
  return failure;
}

WindowState& exposed(WindowState* window) {
  if (window == nullptr) raise(Errc::no_epoch, "wait for an exposure");
  return live(window);
}

}  // namespace

EpochName start_access(WindowState* window, std::span<const Rank> targets, Promise promises) {
  std::vector<Partner> partners =
      partners_of(live_in_group(window, "start"), targets, "start with");
  check_promises(promises, Promise::no_check, "start");
  return window->node->executor.call([&, exceptions = std::uncaught_exceptions()] {
    check_can_begin(*window, window->targets, "start");
    const EpochName name =
        begin_epoch(*window, EpochState::Kind::started, rma::LockKind::none, exceptions);
    state_of(name).restrict(*window->signals);
    for (auto& [rank, signal] : window->targets.emplace(std::move(partners))) {
      if (!has(promises, Promise::no_check))
        signal = &window->signals->expect(rank, Signal::posted);
      state_of(name).admit(rank, signal);
    }
    return name;
  });
}

// Even a target that was never touched has posted, and that post must not open the next epoch.
std::optional<Error> end_started(EpochName name, Ending ending) {
  EpochState& state = state_of(name);
  WindowState& window = *state.owner;
  Failure outcome{Errc::timed_out};
  if (ending.deadline) outcome = await_signals(window, window.targets, *ending.deadline);
  if (outcome.cause == success) outcome = await_flush(name, Reach::remote, *ending.deadline);
  std::optional<Error> failure;
  if (outcome.cause != success) failure = error_for(outcome, "complete");

  window.node->executor.call([&] {
    const bool is_complete = outcome.cause == success || outcome.cause == Errc::not_attached;
    if (!is_complete) revoke(window, outcome.cause, outcome.rank);
    for (const Partner& target : *window.targets) {
      state.bar(target.rank);
      if (is_complete) window.signals->send(target.rank, Signal::completed);
    }
    forget(window.targets);
    abandon(state, failure, ending);
  });
  return failure;
}

int post(WindowState* window, std::span<const Rank> origins, Promise promises) {
  std::vector<Partner> partners = partners_of(live_in_group(window, "post"), origins, "post to");
  check_promises(promises, Promise::no_check | Promise::no_store | Promise::no_put, "post");
  window->node->executor.call([&] {
    check_can_begin(*window, window->origins, "post");
    check_epoch_may_begin(*window);
    ++window->open_epochs;
    for (auto& [rank, signal] : window->origins.emplace(std::move(partners))) {
      signal = &window->signals->expect(rank, Signal::completed);
      if (!has(promises, Promise::no_check)) window->signals->send(rank, Signal::posted);
    }
    window->node->runtime.engine().transmit();
  });
  return std::uncaught_exceptions();
}

bool test_exposure(WindowState* window, Deadline until) {
  WindowState& state = exposed(window);
  NodeState& node = *state.node;
  const Failure outcome = await_signals(state, state.origins, until);
  if (outcome.cause == Errc::timed_out) return false;
  if (const auto failure = end_exposure(*window, outcome, {})) throw_reported(node, *failure);
  return true;
}

void wait_exposure(WindowState* window, Deadline deadline) {
  WindowState& state = exposed(window);
  NodeState& node = *state.node;
  const Failure outcome = await_signals(state, state.origins, deadline);
  if (const auto failure = end_exposure(*window, outcome, {})) throw_reported(node, *failure);
}

void drop_exposure(WindowState* window, int exceptions_at_start) noexcept {
  if (window->node == nullptr || window->node->birth.is_inherited()) return;
  const bool waits = std::uncaught_exceptions() <= exceptions_at_start;
  end_exposure(*window,
               waits ? await_signals(*window, window->origins, {}) : Failure{Errc::timed_out},
               {.deadline = {}, .keeps_failure = waits});
}

}  // namespace oriel::detail
