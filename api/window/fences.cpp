// Fences: each is a flush of all targets, and then a barrier.
#include <exception>

#include "api/window/collectives.hpp"
#include "api/window/epochs.hpp"

namespace oriel::detail {
namespace {

// The flush runs even under `no_precede`: with nothing to do it is cheap, and a false promise then
// loses no data. If a dynamic window has refused an operation, this rank still joins the barrier.
std::optional<Error> fence(EpochName name, Promise promises, Deadline deadline) {
  EpochState& state = state_of(name);
  WindowState& window = *state.owner;
  const bool is_mapped = is_all_mapped(name);
  if (is_mapped) __sync_synchronize();  // completes this thread's stores
  const Failure flushed = is_mapped ? Failure{} : await_flush(name, Reach::remote, deadline);
  if (flushed.cause != success && flushed.cause != Errc::not_attached) {
    window.node->executor.call([&] { revoke(window, flushed.cause, flushed.rank); });
    return error_for(flushed, "fence");
  }
  const bool is_last = has(promises, Promise::no_succeed);
  const rma::WindowCollective barrier{.kind = is_last ? Call::Kind::last_fence : Call::Kind::fence,
                                      .waits_for_epochs = false};
  const bool is_empty = is_last && has(promises, Promise::no_precede);
  if (const Errc met = is_empty ? success : await_collective(window, barrier, deadline);
      met != success) {
    state.timed_out.store(true, std::memory_order_relaxed);
    return collective_error(window, met, "fence");
  }
  if (flushed.cause != success) return error_for(flushed, "fence");
  return std::nullopt;
}

void close(EpochState& state, const std::optional<Error>& failure, Ending ending) {
  state.node->executor.call([&] {
    if (!ending.deadline) revoke(*state.owner);
    state.owner->is_fenced = false;
    abandon(state, failure, ending);
  });
}

}  // namespace

EpochName first_fence(WindowState* window, Promise promises, Deadline deadline) {
  NodeState& node = *live_in_group(window, "fence").node;
  check_fence_promises(promises);
  EpochName name = node.executor.call([window, exceptions = std::uncaught_exceptions()] {
    if (window->is_fenced) raise(Errc::epoch_open, "a first fence");
    const EpochName begun =
        begin_epoch(*window, EpochState::Kind::fenced, rma::LockKind::none, exceptions);
    window->is_fenced = true;
    return begun;
  });
  const std::optional<Error> failure = fence(name, promises, deadline);
  if (!failure && !has(promises, Promise::no_succeed)) return name;
  close(state_of(name), failure, {deadline});
  if (failure) throw_reported(node, *failure);
  return {};
}

void next_fence(EpochName& name, Promise promises, Deadline deadline) {
  if (name.state == nullptr) raise(Errc::no_epoch, "fence");
  check_fence_promises(promises);
  NodeState& node = *state_of(name).node;
  const std::optional<Error> failure = fence(name, promises, deadline);
  if (has(promises, Promise::no_succeed)) {
    close(state_of(std::exchange(name, {})), failure, {deadline});
  }
  if (failure) throw_reported(node, *failure);
}

std::optional<Error> end_fenced(EpochName name, Ending ending) {
  std::optional<Error> failure;
  if (ending.deadline) failure = fence(name, Promise::no_succeed, *ending.deadline);
  close(state_of(name), failure, ending);
  return failure;
}

}  // namespace oriel::detail
