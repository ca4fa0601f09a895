#include "transport/poller.hpp"

#include "transport/datagram/datagram_poller.hpp"
#include "transport/rdma/rdma_poller.hpp"
#include "transport/relay/relay_poller.hpp"
#include "transport/shm/shm_poller.hpp"

namespace oriel::transport {

std::unique_ptr<Poller> make_poller(Transport& transport, Peers& peers, const Path& path) {
  if (path.relay != nullptr) return std::make_unique<RelayPoller>(peers, *path.relay);
  if (path.device != nullptr) return std::make_unique<RdmaPoller>(peers, *path.device);
  if (path.mesh != nullptr) return std::make_unique<ShmPoller>(peers, *path.mesh);
  return std::make_unique<DatagramPoller>(transport);
}

}  // namespace oriel::transport
