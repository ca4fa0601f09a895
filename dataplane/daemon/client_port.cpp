#include "dataplane/daemon/client_port.hpp"

#include "dataplane/bootstrap/option.hpp"
#include "drivers/inet/udp_address.hpp"

namespace oriel::dataplane {

using drivers::inet::UdpAddress;
using transport::Role;

ClientPort::ClientPort(Network& network, std::size_t core, const AttachRequest& request,
                       bool of_this_user)
    : network_(network),
      config_(request.config),
      ethdev_(network.mux().config()),
      binding_(network.mux().bind(core, wanted_port())),
      pool_(&network.pool(core)),
      own_paths_(config_.size) {
  constexpr std::size_t own_frames = 1024;
  ethdev_.self.port = binding_->port();
  if (network.udp() != nullptr || config_.role != Role::rank || config_.size == 1) return;

  drivers::Wires wires = drivers::Wires::choose(network.name(), 1, false);
  if (!wires.rdma && !(wires.datagrams && of_this_user)) return;
  Config config = config_;
  config.pool_frames = own_frames;
  if (wires.rdma) config.faults = {};
  const pools::PoolSizes sizes = LocalNetwork::pool_sizes(config, wires);
  pool_ = &own_pool_.emplace(sizes);
  ethdev_.mtu = std::min(ethdev_.mtu, sizes.frame_capacity - RTE_ETHER_HDR_LEN);
  local_network_.emplace(config, wires, request.path_prefix, *pool_, counters);
}

rte_be16_t ClientPort::wanted_port() const {
  constexpr std::uint16_t first_unprivileged = 1024;
  if (config_.role != Role::server) return 0;
  const UdpAddress wanted = to_udp_address(drivers::inet::parse_server_address(config_.address));
  if ((wanted.ip != 0 && wanted.ip != ethdev_.self.ip) || ntohs(wanted.port) < first_unprivileged) {
    throw bad_option("cannot listen at {}; give {} or 0.0.0.0, and a port from {} up",
                     config_.address, drivers::inet::format_ip(ethdev_.self.ip),
                     first_unprivileged);
  }
  return wanted.port;
}

WireAddress ClientPort::address() const {
  WireAddress address = local_network_ ? local_network_->address() : WireAddress();
  if (network_.udp() != nullptr)
    address.datagrams = drivers::inet::format_rank_address(ethdev_.self);
  address.job = job_of(config_.secret());
  address.dataplane = network_.id();
  address.port = std::to_string(ntohs(ethdev_.self.port));
  return address;
}

void ClientPort::resolve_paths(std::span<const WireAddress> ranks) {
  constexpr Duration longest_for_links = std::chrono::seconds(30);
  if (config_.role == Role::client) {
    add_hop(transport::server_rank, "the server",
            to_udp_address(drivers::inet::parse_server_address(config_.address)));
  }
  const WireAddress own = address();
  std::vector<WireAddress> others(ranks.size());
  for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
    if (rank == config_.rank) continue;
    const std::string who = fmt::format("rank {}", rank);
    if (own.shares_dataplane(ranks[rank])) {
      const auto port = drivers::parse_number<std::uint16_t>(who, ranks[rank].port, 1, 65535);
      add_hop(rank, who, {.ip = ethdev_.self.ip, .port = htons(port)});
    } else if (network_.udp() != nullptr && !ranks[rank].datagrams.empty()) {
      add_hop(rank, who,
              to_udp_address(drivers::inet::parse_rank_address(rank, ranks[rank].datagrams)));
      hops_.back().responder = ranks[rank].responder_for(own);
    } else {
      others[rank] = ranks[rank];
    }
  }
  if (!local_network_) return;
  local_network_->resolve_paths(others, own_paths_,
                                Clock::now() + std::min(config_.join_timeout, longest_for_links));
}

void ClientPort::add_hop(Rank rank, std::string_view who, UdpAddress peer) {
  if (peer.ip == ethdev_.self.ip) {
    peer.mac = ethdev_.self.mac;
    hops_.push_back({rank, peer, peer.ip});
  } else if (network_.udp() != nullptr) {
    hops_.push_back({rank, peer, network_.udp()->next_hop(who, peer)});
  } else {
    throw Error(Errc::peer_unreachable,
                fmt::format("the wire '{}' has no IPv4 address, and reaches only this dataplane's "
                            "own servers, at 127.0.0.1",
                            network_.name()));
  }
}

ClientPort::Drivers::Drivers(ClientPort& port, drivers::dpdk::Switch& core_switch)
    : paths(port.own_paths_),
      driver_(port.ethdev_, port.pool(), port.counters),
      loopback_(port.pool()) {
  const Config& config = port.config_;
  // Frames would pile up at a virtual port that no path polls.
  if (config.role == Role::server || !port.hops_.empty()) {
    driver_.add_shared_port(virtual_port_.emplace(core_switch, port.ethdev_.self.port));
  }
  drivers::Driver* driver = &driver_;
  if (config.faults.any()) {
    driver = &faults_.emplace(driver_, port.pool(), config.faults, config.rank);
  }
  if (config.role == Role::server) paths.assign(paths.size(), {driver});
  for (const auto& [rank, peer, next, responder] : port.hops_) {
    paths[rank] = {.driver = driver,
                   .route = driver_.add_route_through(next, 0, peer),
                   .responder = responder};
  }
  paths[config.rank] = {&loopback_};
}

}  // namespace oriel::dataplane
