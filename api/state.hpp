// What the public classes point to.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <optional>
#include <oriel/oriel.hpp>
#include <string_view>

#include "api/recovery/warden.hpp"
#include "api/window/windows.hpp"
#include "dataplane/member.hpp"
#include "dataplane/seat.hpp"
#include "pools/telemetry.hpp"

namespace oriel::detail {

struct GroupState {
  /// Not under recovery.
  [[nodiscard]] collective::Group& group() const noexcept {
    return static_cast<collective::Group&>(team);
  }

  NodeState& node;
  collective::Team& team;
  recovery::Circle* circle = nullptr;  ///< The team, under recovery.
};

[[noreturn]] void refuse_empty_group();

/// The public classes' private parts.
struct Handles {
  static NodeState& state(Node& node) noexcept { return *node.state_; }
  static Node node(std::unique_ptr<NodeState> state) noexcept { return Node(std::move(state)); }

  static Group group(GroupState& state) noexcept {
    return {state, state.team.place().rank, state.team.place().size};
  }
  /// Throws `invalid_argument` for an empty group.
  static GroupState& state(const Group& group) {
    if (group.state_ == nullptr) refuse_empty_group();
    return *group.state_;
  }
  /// Destroys a group and empties its handle, for a caller that has the engine.
  static void release(Group& group) noexcept;

  static void reduce_all(Group& group, Buffer values, Element element, Reduction reduction,
                         Deadline deadline) {
    group.reduce_all(values, element, reduction, deadline);
  }

  static Request request(NodeState& node, match::Request* state) noexcept {
    Request request;
    request.node_ = &node;
    request.state_ = state;
    return request;
  }
  static NodeState* node(const Request& request) noexcept { return request.node_; }
  static match::Request* state(const Request& request) noexcept {
    return static_cast<match::Request*>(request.state_);
  }
  /// Empties a request, and returns its state.
  static match::Request* take(Request& request) noexcept {
    request.node_ = nullptr;
    return static_cast<match::Request*>(std::exchange(request.state_, nullptr));
  }

  static Message message(NodeState& node, match::Request& claim, const Status& status) noexcept {
    Message message;
    message.node_ = &node;
    message.state_ = &claim;
    message.status_ = status;
    return message;
  }
};

struct NodeState {
  explicit NodeState(const dataplane::Config& config);

  std::unique_ptr<Warden>
      warden;  ///< Under recovery, when only the engine's holder may use `member`.
  dataplane::Member member;
  Windows windows;
  GroupState world_state;
  Group world = Handles::group(world_state);
  int exceptions_at_start = std::uncaught_exceptions();
  bool has_restored = false;
  bool has_left = false;
  // Last, so that their threads run only while the rest is whole.
  dataplane::Seat seat;
  std::optional<pools::Publication> publication;
};

/// `Node::connect`.
Node connect(const dataplane::Config& config);

/// Leaves the job, once. Without a deadline it does not wait for the other ranks.
Errc leave(NodeState& node, std::optional<Deadline> deadline);

/// `what` says which call failed, and on what. The cause's own words follow it.
Error error(Errc cause, std::string_view what);
[[noreturn]] void raise(Errc cause, std::string_view what);

/// Pages that the node's dataplane maps too. Throws `out_of_memory`, and says `what` failed.
std::shared_ptr<pools::Mapping> allocate_shared(NodeState& node, std::size_t bytes,
                                                std::string_view what);

inline std::error_code code_of(Errc outcome) noexcept {
  return outcome == success ? std::error_code() : make_error_code(outcome);
}

/// Whether a request is a send, a receive, or neither.
inline match::Request::Kind role_of(const match::Request& request) noexcept {
  using Kind = match::Request::Kind;
  if (request.kind == Kind::foreign) return static_cast<const match::Foreign&>(request).stands_for;
  return request.is_receive() ? Kind::receive : request.kind;
}

/// Runs `attempt` as a command, and if that would block, polls and runs it again.
template <class Attempt>
Errc try_twice(dataplane::Seat& seat, Attempt attempt) {
  const Errc outcome = seat.call(attempt);
  if (outcome != Errc::would_block) return outcome;
  seat.poll();
  return seat.call(attempt);
}

/// Such as "send to rank 1 with tag 7".
std::string describe(std::string_view call, const Status& status);
Error collective_error(const collective::Team& team, Errc cause, std::string_view call);

[[noreturn]] void refuse_collective_in_service();

namespace logged {
Errc run_collective(GroupState& group, const std::function<Errc(collective::Team&)>& start);
}

/// Starts a collective with `start(team)`, and sees it through.
template <class Start>
Errc try_collective(GroupState& state, Deadline deadline, Start start) {
  if (state.circle != nullptr) return logged::run_collective(state, start);
  if (state.node.member.role() != transport::Role::rank) refuse_collective_in_service();
  const auto step = [&state, start, started = false]() mutable {
    Errc outcome = std::exchange(started, true) ? success : start(state.team);
    if (outcome == success) outcome = state.team.advance();
    if (outcome != Errc::would_block) state.node.member.engine().transmit();
    return outcome;
  };
  return state.node.seat.run(deadline, step, [&state] {
    state.group().raise_alarm();
    state.node.member.engine().transmit();
  });
}
Errc try_barrier(GroupState& state, Deadline deadline);

/// Splits `parent`. Errors name `call`.
Group derive_group(GroupState& parent, int colour, int key, const char* call, Deadline deadline);

}  // namespace oriel::detail
