#include "api/failures.hpp"

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "base/file_size_limit.hpp"
#include "base/heap.hpp"
#include "collective/revocation.hpp"

namespace oriel::detail {
namespace {

// See `Errc`.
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

// A server's ranks pass from client to client, and it answers for none of them.
void Reported::note(Errc cause, const transport::Peers& peers, Rank culprit) {
  causes_.insert(cause);
  if (!may_be_peer_error(cause) || peers.role() == transport::Role::server) return;
  if (culprit != any_source) lost_peers_.insert(culprit);
  for (Rank peer = 0; peer < peers.size(); ++peer) {
    if (has_ended(peers, peer)) lost_peers_.insert(peer);
  }
}

bool Reported::covers(Errc cause, const transport::Peers& peers) const {
  if (cause == Errc::group_broken || cause == Errc::invalid_argument) return is_out_of_step();
  if (!may_be_peer_error(cause) || !causes_.contains(cause)) return false;
  for (Rank peer = 0; peer < peers.size() && peers.role() != transport::Role::server; ++peer) {
    if (has_ended(peers, peer) && !covers_loss_of(peer)) return false;
  }
  return true;
}

// This may run while `exit` is destroying a static node, and so cannot call `exit` itself.
void FailureHandler::operator()(const Error& failure) const noexcept {
  const base::ReserveScope scope(base::UseReserve::never);  // the program would free its blocks
  if (handler_) return handler_(failure);
  const base::FileSizeSignalGuard guard;
  std::fprintf(stderr, "oriel: a failure that no call collected: %s\n", failure.what());
  if (role_ == transport::Role::server && failure.code() == Errc::owner_died) return;
  std::cout.flush();
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace oriel::detail
