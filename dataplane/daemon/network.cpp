#include "dataplane/daemon/network.hpp"

#include "dataplane/bootstrap/option.hpp"
#include "drivers/udp/socket_wire.hpp"
#include "transport/auth/identity.hpp"

namespace oriel::dataplane {
namespace {

constexpr std::size_t inner_frame = 4096;

drivers::dpdk::ReceivePools make_pools(std::vector<std::unique_ptr<pools::FragmentPool>>& pools,
                                       std::size_t count, const pools::PoolSizes& sizes) {
  drivers::dpdk::ReceivePools receiving;
  while (pools.size() < count) {
    receiving.push_back(
        pools.emplace_back(std::make_unique<pools::FragmentPool>(sizes))->receive_pool());
  }
  return receiving;
}

drivers::Wires one_rail_of(const std::string& name) {
  drivers::Wires wires = drivers::Wires::for_job(name, 1, false);
  if (!wires.second_rail) return wires;
  throw bad_option("a dataplane has no rails; give it one of '{}'", name);
}

}  // namespace

Network::Network(std::string name, std::size_t cores, std::size_t pool_frames)
    : name_(std::move(name)),
      id_(fmt::format("{:02x}", fmt::join(transport::Identity::random_nonce(), ""))),
      wires_(one_rail_of(name_)),
      ethernet_(dynamic_cast<drivers::dpdk::EthernetWire*>(wires_.datagrams.get())),
      mux_(ethernet_,
           make_pools(pools_, cores,
                      ethernet_ != nullptr ? ethernet_->pool_sizes(pool_frames)
                                           : pools::PoolSizes{pool_frames, inner_frame}),
           inner_frame - RTE_ETHER_HDR_LEN) {}

bool Network::has_sockets() const noexcept {
  return !wires_.deferred_udp.empty() ||
         dynamic_cast<const drivers::udp::SocketWire*>(wires_.datagrams.get()) != nullptr;
}

}  // namespace oriel::dataplane
