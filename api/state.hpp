// What the public classes point to.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <optional>
#include <oriel/oriel.hpp>
#include <string_view>

#include "api/failures.hpp"
#include "api/long_wait.hpp"
#include "api/recovery/warden.hpp"
#include "api/window/windows.hpp"
#include "dataplane/bootstrap/exit_record.hpp"
#include "dataplane/engine/runtime.hpp"
#include "dataplane/progress/executor.hpp"
#include "drivers/fork.hpp"
#include "telemetry/telemetry.hpp"

namespace oriel::detail {

struct GroupState {
  /// Not under recovery.
  [[nodiscard]] collective::Group& group() const noexcept {
    return static_cast<collective::Group&>(runner);
  }

  NodeState& node;
  collective::CollectiveRunner& runner;
  recovery::LoggedGroup* circle = nullptr;  ///< The runner, under recovery.
};

[[noreturn]] void refuse_empty_group();

/// The public classes' private parts.
struct Handles {
  static NodeState& state(Node& node) noexcept { return *node.state_; }
  static Node node(std::unique_ptr<NodeState> state) noexcept { return Node(std::move(state)); }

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

  static void reduce_all(Group& group, Buffer values, Element element, Reduction reduction,
                         Deadline deadline) {
    group.reduce_all(values, element, reduction, deadline);
  }

  static Request request(NodeState& node, base::Completion* state) noexcept {
    Request request;
    request.node_ = &node;
    request.state_ = state;
    return request;
  }
  static NodeState* node(const Request& request) noexcept { return request.node_; }
  static base::Completion* state(const Request& request) noexcept {
    return static_cast<base::Completion*>(request.state_);
  }
  /// Empties a request, and returns its state.
  static base::Completion* take(Request& request) noexcept {
    request.node_ = nullptr;
    return static_cast<base::Completion*>(std::exchange(request.state_, nullptr));
  }

  static Message message(NodeState& node, base::Completion& claim, const Status& status) noexcept {
    Message message;
    message.node_ = &node;
    message.state_ = &claim;
    message.status_ = status;
    return message;
  }
};

struct NodeState {
  using Handler = decltype(Options::failure_handler);

  NodeState(const dataplane::Config& config, Handler handler);

  /// Needs the engine. See `Reported::note`.
  void note_reported(Errc cause, Rank culprit = any_source) {
    reported.note(cause, runtime.endpoint().peers, culprit);
  }

  /// In a forked child the node is its parent's, and every destructor leaves it alone.
  const drivers::ForkStamp birth;
  std::unique_ptr<RecoveryManager>
      warden;  ///< Under recovery, when only the engine's holder may use `runtime`.
  dataplane::Runtime runtime;
  Windows windows;
  GroupState world_state;
  Group world = Handles::group(world_state);
  int exceptions_at_start = std::uncaught_exceptions();
  bool has_restored = false;
  bool has_left = false;
  bool has_failed_to_leave = false;
  const Duration peer_timeout;
  /// A rank of a job, with no recovery and no `while_waiting`. See `WaitMonitor`.
  const bool has_plain_waits;
  Reported reported;
  FailureHandler failure_handler;
  // Last, so that their threads run only while the rest is whole.
  dataplane::Executor executor;
  std::optional<telemetry::Publication> publication;
};

/// `Node::connect`.
Node connect(const dataplane::Config& config, const NodeState::Handler& handler = {});

/// How leaving went.
struct Left {
  /// What `Node::close` throws, if anything.
  void throw_failure() const;

  Errc outcome = success;  ///< Of the wait for the other ranks.
  std::optional<Error> uncollected{};
};
/// Leaves the job, once. Without a deadline it does not wait for the other ranks. With
/// `names_windows`, it prints a line about any that were not freed.
Left leave(NodeState& node, std::optional<Deadline> deadline, bool names_windows);

/// `what` says which call failed, and on what. The cause's own words follow it.
Error error(Errc cause, std::string_view what);
[[noreturn]] void raise(Errc cause, std::string_view what);

/// Pages that the node's dataplane maps too. Throws `out_of_memory`, and says `what` failed.
std::shared_ptr<pools::Mapping> allocate_shared(NodeState& node, std::size_t bytes,
                                                std::string_view what);

inline std::error_code code_of(Errc outcome) noexcept {
  if (dataplane::is_peers_fault(outcome)) dataplane::record_lost_peer();
  return outcome == success ? std::error_code() : make_error_code(outcome);
}

// These give the program a failure that may be a peer's, and remember that it knows. They take the
// engine.

[[gnu::cold]] void note_reported(NodeState& node, Errc cause);
[[noreturn]] void throw_reported(NodeState& node, const Error& failure);
inline std::error_code code_for(NodeState& node, Errc outcome) noexcept {
  if (outcome != success && outcome != Errc::would_block) note_reported(node, outcome);
  return code_of(outcome);
}

/// Runs `attempt` as a command, and if that would block, polls and runs it again. For the calls
/// that throw nothing: only a table that a full heap keeps from growing throws in them.
template <class Attempt>
Errc try_twice(dataplane::Executor& executor, Attempt attempt) noexcept try {
  const Errc outcome = executor.call(attempt);
  if (outcome != Errc::would_block) return outcome;
  executor.poll();
  return executor.call(attempt);
} catch (const Error&) {
  return Errc::out_of_memory;
}

/// Such as "send to rank 1 with tag 7".
std::string describe(std::string_view call, const Status& status);
Error mismatch_error(const collective::Mismatch& mismatch, std::string_view call);
/// Needs the engine.
Error collective_error(const NodeState& node, const collective::CollectiveRunner& runner,
                       Errc cause, std::string_view call);
/// Throws that error, as `throw_reported` does.
[[noreturn]] void fail_collective(NodeState& node, collective::CollectiveRunner& runner, Errc cause,
                                  std::string_view call);

[[noreturn]] void refuse_collective_in_service();

namespace logged {
Errc run_collective(GroupState& group,
                    const std::function<Errc(collective::CollectiveRunner&)>& start);
}

/// Starts a collective with `start(runner)`, and sees it through.
template <class Start>
Errc try_collective(GroupState& state, Deadline deadline, Start start) {
  if (state.circle != nullptr) return logged::run_collective(state, start);
  if (state.node.runtime.role() != transport::Role::rank) refuse_collective_in_service();
  const auto step = [&state, start, wait = WaitMonitor(state.node, deadline),
                     started = false]() mutable {
    Errc outcome = std::exchange(started, true) ? success : start(state.runner);
    if (outcome == success) outcome = state.runner.advance();
    outcome == Errc::would_block ? wait.check_collective(state.group())
                                 : state.node.runtime.engine().transmit();
    return outcome;
  };
  return state.node.executor.run(deadline, step, [&state] {
    state.group().revoke();
    state.node.runtime.engine().transmit();
  });
}
/// Likewise, but throws an error that names `call`.
template <class Start>
void run_collective(GroupState& state, const char* call, Deadline deadline, Start start) {
  const Errc outcome = try_collective(state, deadline, start);
  if (outcome != success) fail_collective(state.node, state.runner, outcome, call);
}

/// Splits `parent`. Errors name `call`.
Group derive_group(GroupState& parent, int colour, int key, collective::Call::Kind kind,
                   const char* call, Deadline deadline);

}  // namespace oriel::detail
