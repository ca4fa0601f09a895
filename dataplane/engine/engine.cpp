// How an engine fails when the heap is full.
#include "dataplane/engine/engine.hpp"

namespace oriel::dataplane {
namespace {

// A peer that waits for this rank learns of the failure through a connection. Over rings and RDMA
// links there is no handshake by which that peer would make this side create one.
void create_direct_connections(transport::Peers& peers) {
  for (Rank rank = 0; rank < peers.size(); ++rank) {
    const transport::Path& path = peers.path_to(rank);
    if (path.mesh != nullptr || path.device != nullptr) peers.connection_to(rank);
  }
}

}  // namespace

// It runs in every later poll too, since a command or a peer's handshake may open a connection.
void Engine::fail_endpoints() {
  if (!std::exchange(has_failed_endpoints_, true)) {
    transport_.note_progress();
    for (const std::unique_ptr<Endpoint>& endpoint : endpoints_) {
      endpoint->peers.receiver().on_disconnected(Errc::out_of_memory);
      create_direct_connections(endpoint->peers);
    }
  }
  fail_connections();
}

// An allocation was too large for the reserve, and a frame may be half handled. No connection may
// deliver it again, or go on without it.
bool Engine::abandon_poll() noexcept {
  note_out_of_memory();
  fail_connections();
  return true;
}

void Engine::fail_connections() noexcept {
  for (const std::unique_ptr<Endpoint>& endpoint : endpoints_) {
    endpoint->peers.fail(Errc::out_of_memory);
  }
}

}  // namespace oriel::dataplane
