#include "api/window/epochs.hpp"

#include <exception>

#include "base/heap.hpp"

namespace oriel::detail {
namespace {

// The common case for a mapped part: the epoch holds one lock directly, so it cannot wait or fail.
[[gnu::flatten]] bool end_held(EpochState& state) {
  return state.node->executor.call_if_cheap([&state] {
    if (!state.end_if_held()) return false;
    state.node->windows.epochs.release(state);
    leave_window(*state.owner);
    return true;
  });
}

[[gnu::noinline]] std::optional<Error> end(EpochName name, Ending ending) {
  switch (state_of(name).kind) {
    case EpochState::Kind::fenced:
      return end_fenced(name, ending);
    case EpochState::Kind::started:
      return end_started(name, ending);
    case EpochState::Kind::locked:
      break;
  }
  return end_locked(name, ending);
}

}  // namespace

Error error_for(Failure failure, std::string_view call) {
  const base::ReserveScope scope(base::UseReserve::always);  // destructors call it
  if (failure.rank == every_rank) return error(failure.cause, call);
  return error(failure.cause, fmt::format("{} on rank {}", call, failure.rank));
}

void refuse_promises(unsigned others, const char* call) {
  throw Error(Errc::invalid_argument,
              fmt::format("{} does not take the promises {:#x}; leave them out", call, others));
}

EpochName begin_epoch(WindowState& window, EpochState::Kind kind, rma::LockKind lock,
                      int exceptions) {
  check_epoch_may_begin(window);
  NodeState& node = *window.node;
  EpochState& state = node.windows.epochs.acquire();
  if (state.node == nullptr) [[unlikely]] {
    dataplane::Endpoint& endpoint = node.runtime.endpoint();
    state.prepare(endpoint.origin_side, endpoint.peers.size());
    state.node = &node;
  }
  state.owner = &window;
  state.kind = kind;
  state.exceptions_at_start = exceptions;
  state.timed_out.store(false, std::memory_order_relaxed);
  state.begin(window.view, lock);
  ++window.open_epochs;
  return {&state, state.serial.load(std::memory_order_relaxed)};
}

[[gnu::noinline]] void keep_failure(WindowState& window, const Error& failure,
                                    const Ending& ending) {
  if (!ending.keeps_failure || (window.unreported && !window.repeats_failure)) return;
  window.repeats_failure = failure.code() == ending.reported;
  window.unreported.emplace(failure.code(), fmt::format("an earlier epoch's {}", failure.what()));
}

void retire(EpochState& state, const std::optional<Error>& failure, const Ending& ending) {
  state.end();
  state.reported.store(success, std::memory_order_relaxed);
  state.is_in_destructor.store(false, std::memory_order_relaxed);
  state.node->windows.epochs.release(state);
  if (failure) keep_failure(*state.owner, *failure, ending);
  leave_window(*state.owner);
}

void abandon(EpochState& state, const std::optional<Error>& failure, const Ending& ending) {
  state.unlock();
  state.give_up();
  state.node->runtime.engine().transmit();
  retire(state, failure, ending);
}

void return_buffers_after(EpochName name, Errc outcome) noexcept {
  if (outcome == success || outcome == Errc::would_block || outcome == Errc::invalid_rank ||
      outcome == Errc::out_of_range || outcome == Errc::not_attached) {
    return;
  }
  EpochState& state = state_of(name);
  if (!is_current(name) && !state.is_unlocking(name.serial)) return;
  if (!state.is_in_destructor.load(std::memory_order_relaxed)) {
    state.reported.store(outcome, std::memory_order_relaxed);
    state.node->note_reported(outcome);
  }
  if (outcome == Errc::timed_out) state.timed_out.store(true, std::memory_order_relaxed);
  state.return_buffers(name.rank);
}

void end_epoch(EpochName name, Deadline deadline) {
  if (name.state == nullptr || !is_current(name)) raise(Errc::no_epoch, "ending an epoch");
  if (end_held(state_of(name))) return;
  NodeState& node = *state_of(name).node;
  if (const std::optional<Error> failure = end(name, {deadline})) throw_reported(node, *failure);
}

void drop_epoch(EpochName name) noexcept {
  EpochState& state = state_of(name);
  if (state.node->birth.is_inherited() || end_held(state)) return;
  const bool waits = !state.timed_out.load(std::memory_order_relaxed) &&
                     std::uncaught_exceptions() <= state.exceptions_at_start;
  state.is_in_destructor.store(true, std::memory_order_relaxed);
  const Errc reported = state.reported.load(std::memory_order_relaxed);
  end(name, waits ? Ending{Deadline(), true, reported} : Ending{});
}

}  // namespace oriel::detail
