// What the public classes point to.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <optional>
#include <oriel/oriel.hpp>
#include <string_view>

#include "api/window/windows.hpp"
#include "dataplane/messaging/collective_errors.hpp"
#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/node_core.hpp"
#include "dataplane/messaging/plain_messaging.hpp"

namespace oriel::detail {

using dataplane::allocate_shared;
using dataplane::code_of;
using dataplane::collective_error;
using dataplane::describe;
using dataplane::error;
using dataplane::mismatch_error;
using dataplane::raise;
using dataplane::try_twice;
using dataplane::WaitMonitor;

struct GroupState {
  /// For windows, which only a node with plain messaging has.
  [[nodiscard]] collective::Group& group() const noexcept {
    return static_cast<collective::Group&>(runner);
  }

  NodeState& node;
  collective::CollectiveRunner& runner;
};

[[noreturn]] void refuse_empty_group();
[[noreturn]] void refuse_any_tag();

/// The public classes' private parts.
struct Handles : RequestAccess {
  using RequestAccess::state;
  static NodeState& state(Node& node) noexcept { return *node.state_; }

  static Group group(GroupState& state) noexcept {
    return {state, state.runner.membership().rank, state.runner.membership().size};
  }
  /// Throws `invalid_argument` for an empty group.
  static GroupState& state(const Group& group) {
    if (group.state_ == nullptr) refuse_empty_group();
    return *group.state_;
  }
  /// Destroys a group and empties its handle, for a caller that has the engine. See
  /// `CallHistory::end`.
  static void release(Group& group, bool is_checked = false) noexcept;

  static void run(Group& group, const Collective& collective, Deadline deadline) {
    group.run(collective, deadline);
  }
  static Request start(Group& group, const Collective& collective) {
    return group.start(collective);
  }

  static Request request(NodeState& node, base::Completion* state) noexcept {
    Request request;
    request.node_ = &node;
    request.state_ = state;
    return request;
  }
  static NodeState* node(const Request& request) noexcept { return request.node_; }

  static Message message(NodeState& node, base::Completion& claim, const Status& status) noexcept {
    Message message;
    message.node_ = &node;
    message.state_ = &claim;
    message.status_ = status;
    return message;
  }
};

/// `Options::failure_handler`, or by default, printing the failure and exiting.
class FailureHandler {
 public:
  FailureHandler(std::function<void(const Error&)> handler, transport::Role role) noexcept
      : handler_(std::move(handler)), role_(role) {}

  /// Call it outside the engine, since the program's handler may call the node.
  void operator()(const Error& failure) const noexcept;

 private:
  std::function<void(const Error&)> handler_;
  transport::Role role_;
};

struct NodeState : dataplane::NodeCore {
  using Handler = decltype(Options::failure_handler);

  NodeState(const dataplane::Config& config, Handler handler);
  ~NodeState() { stop(); }

  Windows windows;
  GroupState world_state{*this, world_runner};
  Group world = Handles::group(world_state);
  int exceptions_at_start = std::uncaught_exceptions();
  bool has_restored = false;
  bool has_left = false;
  bool has_failed_to_leave = false;
  FailureHandler failure_handler;
};

struct LeaveResult {
  /// What `Node::close` throws, if anything.
  void throw_failure() const;

  Errc outcome = success;  ///< Of the wait for the other ranks.
  std::optional<Error> uncollected{};
};
/// Leaves the job, once. Without a deadline it does not wait for the other ranks. With
/// `prints_open_windows`, it prints a line about any that were not freed.
LeaveResult leave(NodeState& node, std::optional<Deadline> deadline, bool prints_open_windows);

// These give the program a failure that may be a peer's, and remember that it knows. They take the
// engine.

[[gnu::cold]] void note_reported(NodeState& node, Errc cause);
[[noreturn]] void throw_reported(NodeState& node, const Error& failure);
inline std::error_code code_for(NodeState& node, Errc outcome) noexcept {
  if (outcome != success && outcome != Errc::would_block) note_reported(node, outcome);
  return code_of(outcome);
}

/// Throws the `collective_error`, as `throw_reported` does.
[[noreturn]] void fail_collective(NodeState& node, collective::CollectiveRunner& runner, Errc cause,
                                  std::string_view call);

/// Throws `invalid_argument` for a server or a client.
void check_has_collectives(const NodeState& node);

/// Splits `parent`. Errors name `call`.
Group derive_group(GroupState& parent, int colour, int key, collective::Call::Kind kind,
                   const char* call, Deadline deadline);

}  // namespace oriel::detail
