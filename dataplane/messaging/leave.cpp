#include "dataplane/messaging/leave.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/plain_messaging.hpp"

namespace oriel::dataplane {
namespace {

/// The time allowed for delivery even if the deadline has passed, or an exception is unwinding.
constexpr std::chrono::seconds min_linger(5);

// Runs `step` until it is done. In a job, every rank either answers in the end or is lost. The
// other side of a service may be stopped, or never receive, so that wait is limited to
// `peer_timeout`. A client renews the limit for as long as its frames flow.
template <class Step>
Errc await_peers(NodeCore& node, Time until, Step step) {
  if (node.role == transport::Role::rank || node.peer_timeout == Duration()) {
    return node.executor.run(until, step);
  }
  const auto frames_sent = [&peers = node.runtime.endpoint().peers]() -> std::uint64_t {
    if (peers.role() != transport::Role::client) return 0;
    return peers.connect(transport::server_rank).stats().frames_sent;
  };
  for (;;) {
    const std::uint64_t before = node.executor.call(frames_sent);
    const Errc outcome = node.executor.run(std::min(until, Clock::now() + node.peer_timeout), step);
    if (outcome == success || node.executor.call(frames_sent) == before) return outcome;
  }
}

}  // namespace

Errc leave_and_close(NodeCore& node, std::optional<Deadline> deadline,
                     const std::function<void()>& before_closing) {
  const Errc outcome = node.messaging->await_other_ranks(deadline);
  const auto until = [&] {
    return std::max(deadline.value_or(Deadline::immediate()).when(), Clock::now() + min_linger);
  };

  // Sends that were given up, and epochs that finish in the background, need the peer's program.
  Endpoint& endpoint = node.runtime.endpoint();
  await_peers(node, until(), [&, awaits_sends = deadline && outcome == success] {
    const bool has_sends = awaits_sends && endpoint.store.unfinished_sends() != 0;
    return has_sends || endpoint.origin_side.is_busy() ? Errc::would_block : success;
  });

  // A connection closes once the peer has acknowledged all that was written to it, or is lost.
  transport::Peers& peers = endpoint.peers;
  node.executor.call([&] {
    before_closing();
    peers.close();
  });
  const auto are_closed = [&peers] { return peers.is_closed() ? success : Errc::would_block; };
  if (await_peers(node, until(), are_closed) != success) {
    node.executor.call([&peers] { peers.fail(Errc::peer_lost); });
  }
  node.executor.poll();  // in which the last connections to end fail their sends
  return outcome;
}

Errc PlainMessaging::await_other_ranks(std::optional<Deadline> deadline) {
  if (!deadline || node_.role != transport::Role::rank) return success;
  return node_.executor.run(*deadline, [&groups = node_.runtime.endpoint().groups] {
    groups.leave_job();
    return groups.departure().await_others();
  });
}

// A server is not responsible for its clients, and a rank that has left wanted no more messages.
std::optional<Error> PlainMessaging::lost_message() const {
  if (node_.role == transport::Role::server) return std::nullopt;
  Endpoint& endpoint = node_.runtime.endpoint();
  const auto is_unreported = [&](Rank peer) {
    return !node_.reported.covers_loss_of(peer) && !endpoint.groups.departure().has_left(peer);
  };
  for (const auto& [peer, send] : endpoint.store.lost_sends) {
    if (!is_unreported(peer)) continue;
    return error(send.cause, describe("a send that nothing waited for, to", {peer, send.tag}) +
                                 ", was never received");
  }
  for (Rank peer = 0; peer < endpoint.peers.size(); ++peer) {
    const transport::Connection* connection = endpoint.peers.find(peer);
    if (connection == nullptr || !connection->lost_messages() || !is_unreported(peer)) continue;
    return error(connection->error(),
                 fmt::format("the last messages to rank {} may not have arrived", peer));
  }
  return std::nullopt;
}

}  // namespace oriel::dataplane
