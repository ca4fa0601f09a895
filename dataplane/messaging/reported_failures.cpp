#include "dataplane/messaging/reported_failures.hpp"

#include "collective/revocation.hpp"

namespace oriel::dataplane {
namespace {

// The causes that a peer can bring about, as `Errc` lists them.
bool may_be_peer_error(Errc cause) noexcept {
  return collective::is_loss(cause) || cause == Errc::dataplane_lost ||
         cause == Errc::protocol_violation || cause == Errc::out_of_memory ||
         cause == Errc::cannot_pin;
}

bool has_ended(const transport::Peers& peers, Rank peer) noexcept {
  const transport::Connection* connection = peers.find(peer);
  return connection != nullptr && connection->error() != success;
}

}  // namespace

// A server reuses ranks for new clients and is not responsible for their loss, so it tracks none.
void ReportedFailures::note(Errc cause, const transport::Peers& peers, Rank failed_rank) noexcept
    try {
  causes_.insert(cause);
  if (!may_be_peer_error(cause) || peers.role() == transport::Role::server) return;
  if (failed_rank != any_source) lost_peers_.insert(failed_rank);
  for (Rank peer = 0; peer < peers.size(); ++peer) {
    if (has_ended(peers, peer)) lost_peers_.insert(peer);
  }
} catch (const std::exception&) {
  // The heap is full, so the engine fails every connection at its next poll.
}

bool ReportedFailures::covers(Errc cause, const transport::Peers& peers) const {
  if (cause == Errc::group_broken || cause == Errc::invalid_argument) return is_out_of_step();
  if (!may_be_peer_error(cause) || !causes_.contains(cause)) return false;
  for (Rank peer = 0; peer < peers.size() && peers.role() != transport::Role::server; ++peer) {
    if (has_ended(peers, peer) && !covers_loss_of(peer)) return false;
  }
  return true;
}

}  // namespace oriel::dataplane
