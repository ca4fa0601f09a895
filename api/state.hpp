// What the public classes point to.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <optional>
#include <oriel/oriel.hpp>
#include <string_view>

#include "dataplane/caller_seat.hpp"
#include "dataplane/member.hpp"
#include "pools/mapping.hpp"
#include "rma/epoch.hpp"

namespace oriel::detail {

using Turn = dataplane::CallerSeat::Turn;

struct GroupState {
  NodeState& node;
  collective::Group& group;
};

/// The public classes' private parts.
struct Handles {
  static Group group(GroupState& state) noexcept {
    return {state, state.group.place().rank, state.group.place().size};
  }
  static GroupState& state(Group& group) noexcept { return *group.state_; }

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

  static Message message(NodeState& node, match::Receive& claim, const Status& status) noexcept {
    Message message;
    message.node_ = &node;
    message.state_ = &claim;
    message.status_ = status;
    return message;
  }
};

/// It lasts until its window and all of its epochs have ended.
struct WindowState {
  GroupState& group;
  pools::Mapping owned_memory{};
  rma::Exposure exposure{};
  rma::Layout layout{};
  std::size_t open_epochs = 0;
  bool freed = false;
  int exceptions_at_start = std::uncaught_exceptions();
  std::optional<Error> unreported{};  ///< From an epoch's destructor.
};

struct EpochState {
  NodeState* node = nullptr;  ///< Never changes once set, so it can be read without a turn.
  std::uint32_t serial = 0;
  std::optional<std::uint32_t> unlocking_serial;  ///< What `serial` was, while the unlock waits.
  rma::Epoch epoch;
  WindowState* window = nullptr;
  int exceptions_at_start = 0;
  bool timed_out = false;
};

struct NodeState {
  explicit NodeState(const dataplane::Config& config)
      : member(config), seat(member.engine(), config.standby) {}

  dataplane::Member member;
  pools::ObjectPool<EpochState> epochs;
  GroupState world_state{*this, member.endpoint().world};
  Group world = Handles::group(world_state);
  int exceptions_at_start = std::uncaught_exceptions();
  dataplane::CallerSeat seat;  // last, so that its thread runs only while the rest is whole
};

/// `what` says which call failed, and on what. The cause's own words follow it.
Error error(Errc cause, std::string_view what);
[[noreturn]] void raise(Errc cause, std::string_view what);

inline std::error_code code_of(Errc outcome) noexcept {
  return outcome == success ? std::error_code() : make_error_code(outcome);
}

/// Looks, and if that finds nothing, polls and looks again.
template <class Attempt>
Errc try_twice(Turn& turn, Attempt attempt) {
  const Errc outcome = attempt();
  if (outcome != Errc::would_block) return outcome;
  turn.poll();
  return attempt();
}

/// Such as "send to rank 1 with tag 7".
std::string describe(std::string_view call, const Status& status);
Error collective_error(const collective::Group& group, Errc cause, std::string_view call);

/// Throws `window_freed` for null.
WindowState& live(WindowState* window);
void throw_unreported(WindowState& window);

/// Sees a collective through, given how its start went.
Errc finish_collective(Turn& turn, collective::Group& group, Errc started, Deadline deadline);
/// Waits for a request and releases it, or gives it up at the deadline. Throws its error.
Status finish_request(Turn& turn, match::Request& request, Deadline deadline);

}  // namespace oriel::detail
