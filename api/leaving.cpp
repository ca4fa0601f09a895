// Closing and destroying a node, and reporting the failures that no call has collected.
#include <cstdio>
#include <exception>

#include "api/state.hpp"
#include "base/call_system.hpp"
#include "dataplane/messaging/leave.hpp"

namespace oriel {
namespace {

using detail::NodeState;

// Needs the engine.
std::optional<Error> first_uncollected(NodeState& node) {
  if (node.windows.uncollected) return node.windows.uncollected;
  const auto& mismatch = node.runtime.endpoint().groups.late_mismatch();
  if (mismatch && !node.reported.is_out_of_step()) {
    return detail::mismatch_error(*mismatch, "leaving the job");
  }
  const transport::Peers& peers = node.runtime.endpoint().peers;
  if (auto failure = node.uncollected_collectives.first_unknown(node.reported, peers))
    return failure;
  return node.messaging->lost_message();
}

// Needs the engine. One failure is enough to tell the program that its leaving went wrong.
std::optional<Error> take_uncollected(NodeState& node) {
  if (node.has_failed_to_leave) return std::nullopt;
  std::optional<Error> failure = first_uncollected(node);
  node.has_failed_to_leave = failure.has_value();
  return failure;
}

}  // namespace

detail::LeaveResult detail::leave(NodeState& node, std::optional<Deadline> deadline,
                                  bool prints_open_windows) {
  const base::ReserveScope scope(base::UseReserve::always);
  const auto take_failure = [&node] { return take_uncollected(node); };
  // After `close`, the program may still have destroyed a request that had failed.
  if (std::exchange(node.has_left, true)) return {success, node.executor.call(take_failure)};
  const base::FileSizeSignalGuard guard;
  dataplane::record_leaving();
  const std::string left_open = node.executor.call([&node] {
    Handles::release(node.world);
    node.runtime.endpoint().store.is_leaving = true;
    return node.windows.abandon_open();
  });
  if (prints_open_windows && !left_open.empty())
    std::fprintf(stderr, "oriel: %s\n", left_open.c_str());

  const Errc outcome = leave_and_close(node, deadline, [&node] { node.windows.close_all(); });
  return {outcome, node.executor.call(take_failure)};
}

void detail::LeaveResult::throw_failure() const {
  if (outcome == Errc::timed_out || outcome == Errc::log_failed || outcome == Errc::diverged) {
    raise(outcome, "waiting for the other ranks to leave");
  }
  if (uncollected) throw Error(*uncollected);
}

void Node::close(Deadline deadline) {
  state_->executor.call(
      [&windows = state_->windows] { windows.check_no_epochs("closing a node"); });
  detail::leave(*state_, deadline, false).throw_failure();
}

// The handler may end the process, so the node first frees its system resources.
Node::~Node() {
  if (state_->birth.is_inherited()) {
    static_cast<void>(state_.release());
    return;
  }
  const base::ReserveScope scope(base::UseReserve::always);
  const bool unwinds = std::uncaught_exceptions() > state_->exceptions_at_start;
  const detail::LeaveResult left =
      detail::leave(*state_, unwinds ? std::nullopt : std::optional(Deadline()), true);
  const detail::FailureHandler handler = std::move(state_->failure_handler);
  state_.reset();
  if (left.uncollected && !unwinds) handler(*left.uncollected);
}

}  // namespace oriel
