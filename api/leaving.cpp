// Leaving a job or a service: waiting for the others, delivering what was sent, and telling what
// could not be.
#include <cstdio>
#include <exception>

#include "api/state.hpp"
#include "base/call_system.hpp"

namespace oriel {
namespace {

using detail::Handles;
using detail::NodeState;
using transport::Role;

/// What delivery gets although the deadline has passed, or an exception is unwinding.
constexpr std::chrono::seconds least_linger(5);

Errc await_other_ranks(NodeState& node, std::optional<Deadline> deadline) {
  if (node.warden) return node.warden->leave(node.runtime, node.executor, deadline);
  if (!deadline || node.runtime.role() != Role::rank) return success;
  return node.executor.run(*deadline, [&groups = node.runtime.endpoint().groups] {
    groups.leave_job();
    return groups.departure().await_others();
  });
}

// Runs `step` until it is done. In a job, every rank obliges in the end, or is lost. The other side
// of a service may be stopped or never receive, so it gets `peer_timeout`, which a client renews
// for as long as its frames flow.
template <class Step>
Errc await_peers(NodeState& node, Time until, Step step) {
  if (node.runtime.role() == Role::rank || node.peer_timeout == Duration()) {
    return node.executor.run(until, step);
  }
  const auto frames_sent = [&peers = node.runtime.endpoint().peers]() -> std::uint64_t {
    if (peers.role() != Role::client) return 0;
    return peers.connect(transport::server_rank).stats().frames_sent;
  };
  for (;;) {
    const std::uint64_t before = node.executor.call(frames_sent);
    const Errc outcome = node.executor.run(std::min(until, Clock::now() + node.peer_timeout), step);
    if (outcome == success || node.executor.call(frames_sent) == before) return outcome;
  }
}

// Epochs that finish in the background, and sends that were given up, need the peer's program.
void await_own_work(NodeState& node, bool awaits_sends, Time until) {
  await_peers(node, until, [&endpoint = node.runtime.endpoint(), awaits_sends] {
    const bool has_sends = awaits_sends && endpoint.store.unfinished_sends() != 0;
    return has_sends || endpoint.origin_side.is_busy() ? Errc::would_block : success;
  });
}

// A connection ends once the peer has all that was written to it, or is lost.
void close_connections(NodeState& node, Time until) {
  transport::Peers& peers = node.runtime.endpoint().peers;
  node.executor.call([&] {
    node.windows.close_all();
    peers.close();
  });
  const auto are_closed = [&peers] { return peers.is_closed() ? success : Errc::would_block; };
  if (await_peers(node, until, are_closed) != success) {
    node.executor.call([&peers] { peers.fail(Errc::peer_lost); });
  }
  node.executor.poll();  // in which the last connections to end fail their sends
}

// Needs the engine. Under recovery the logs have every message, and a server does not answer for
// its clients. A rank that has left wanted no more.
std::optional<Error> lost_message(NodeState& node) {
  dataplane::Endpoint& endpoint = node.runtime.endpoint();
  if (node.warden || node.runtime.role() == Role::server) return std::nullopt;
  const auto is_news = [&](Rank peer) {
    return !node.reported.covers_loss_of(peer) && !endpoint.groups.departure().has_left(peer);
  };
  for (const auto& [peer, send] : endpoint.store.lost_sends) {
    if (!is_news(peer)) continue;
    return detail::error(send.cause,
                         detail::describe("a send that nothing waited for, to", {peer, send.tag}) +
                             ", was never received");
  }
  for (Rank peer = 0; peer < endpoint.peers.size(); ++peer) {
    const transport::Connection* connection = endpoint.peers.find(peer);
    if (connection == nullptr || !connection->lost_messages() || !is_news(peer)) continue;
    return detail::error(connection->error(),
                         fmt::format("the last messages to rank {} may not have arrived", peer));
  }
  return std::nullopt;
}

// Needs the engine.
std::optional<Error> first_uncollected(NodeState& node) {
  if (node.windows.uncollected) return node.windows.uncollected;
  const auto& mismatch = node.runtime.endpoint().groups.late_mismatch();
  if (mismatch && !node.reported.is_out_of_step()) {
    return detail::mismatch_error(*mismatch, "leaving the job");
  }
  return lost_message(node);
}

// Needs the engine. One failure is enough to tell the program that its leaving went wrong.
std::optional<Error> take_uncollected(NodeState& node) {
  if (node.has_failed_to_leave) return std::nullopt;
  std::optional<Error> failure = first_uncollected(node);
  node.has_failed_to_leave = failure.has_value();
  return failure;
}

}  // namespace

detail::Left detail::leave(NodeState& node, std::optional<Deadline> deadline, bool names_windows) {
  const base::ReserveScope scope(base::UseReserve::always);
  const auto take_failure = [&node] { return take_uncollected(node); };
  // A request that had failed before `close` may have been destroyed only since.
  if (std::exchange(node.has_left, true)) return {success, node.executor.call(take_failure)};
  const base::FileSizeSignalGuard guard;
  dataplane::record_leaving();
  const std::string left_open = node.executor.call([&node] {
    Handles::release(node.world);
    node.runtime.endpoint().store.is_leaving = true;
    return node.windows.abandon_open();
  });
  if (names_windows && !left_open.empty()) std::fprintf(stderr, "oriel: %s\n", left_open.c_str());

  const Errc outcome = await_other_ranks(node, deadline);
  const auto until = [&] {
    return std::max(deadline.value_or(Deadline::immediate()).when(), Clock::now() + least_linger);
  };
  await_own_work(node, deadline && outcome == success && !node.warden, until());
  close_connections(node, until());
  return {outcome, node.executor.call(take_failure)};
}

void detail::Left::throw_failure() const {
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

// The handler may end the process, so the node first gives back what it has of the system's.
Node::~Node() {
  if (state_->birth.is_inherited()) {
    static_cast<void>(state_.release());
    return;
  }
  const base::ReserveScope scope(base::UseReserve::always);
  const bool unwinds = std::uncaught_exceptions() > state_->exceptions_at_start;
  const detail::Left left =
      detail::leave(*state_, unwinds ? std::nullopt : std::optional(Deadline()), true);
  const detail::FailureHandler handler = std::move(state_->failure_handler);
  state_.reset();
  if (left.uncollected && !unwinds) handler(*left.uncollected);
}

}  // namespace oriel
