#include "dataplane/daemon/client_port.hpp"

#include "dataplane/bootstrap/option.hpp"
#include "drivers/inet/resolver.hpp"
#include "drivers/inet/udp_address.hpp"

namespace oriel::dataplane {

using drivers::inet::UdpAddress;
using transport::Role;

ClientPort::ClientPort(Network& network, std::size_t core, const AttachRequest& request,
                       bool of_this_user)
    : network_(network),
      config_(request.config),
      path_prefix_(request.path_prefix),
      ethdev_(network.mux().config()),
      binding_(network.mux().bind(core, wanted_port())),
      pool_(&network.pool(core)),
      own_paths_(config_.size) {
  ethdev_.self.port = binding_->port();
  if (is_socket_service()) {
    wires_ = drivers::Wires::for_service(network.name(), false);
    open_own_wire();
  } else if (network.ethernet() == nullptr && config_.role == Role::rank && config_.size > 1) {
    wires_ = drivers::Wires::for_job(network.name(), 1, false);
    if (wires_.rdma || (wires_.datagrams && (of_this_user || network.has_sockets())))
      open_own_wire();
  }
}

void ClientPort::open_own_wire() {
  constexpr std::size_t own_frames = 1024;
  Config config = config_;
  config.pool_frames = own_frames;
  if (wires_.rdma) config.faults = {};
  const pools::PoolSizes sizes = LocalNetwork::pool_sizes(config, wires_);
  pool_ = &own_pool_.emplace(sizes);
  ethdev_.mtu = std::min(ethdev_.mtu, sizes.frame_capacity - RTE_ETHER_HDR_LEN);
  local_network_.emplace(config, wires_, path_prefix_, *pool_, counters);
}

void ClientPort::add_udp() {
  if (wires_.deferred_udp.empty()) return;
  wires_.add_udp();
  open_own_wire();
}

void ClientPort::check_addresses(std::span<const WireAddress> ranks, const ChoiceBarrier& barrier) {
  if (!local_network_ || ranks.empty()) return barrier({});
  local_network_->check_addresses(config_, ranks, barrier);
}

// The dataplane may have privileges that its client lacks, so it lends none for a low port.
rte_be16_t ClientPort::wanted_port() const {
  constexpr std::uint16_t first_unprivileged = 1024;
  if (config_.role != Role::server) return 0;
  const auto is_privileged = [](const auto& address) {
    return address.port() < first_unprivileged;
  };
  if (std::ranges::any_of(config_.server_addresses, is_privileged)) {
    throw bad_option("cannot listen at {}; give a port from {} up", config_.address,
                     first_unprivileged);
  }
  if (is_socket_service()) return 0;
  for (const drivers::inet::SocketAddress& wanted : config_.server_addresses) {
    if (wanted.is_wildcard() || (wanted.is_v4() && wanted.ipv4().s_addr == ethdev_.self.ip)) {
      return htons(wanted.port());
    }
  }
  throw bad_option("cannot listen at {}; give {} or 0.0.0.0", config_.address,
                   drivers::inet::format_ip(ethdev_.self.ip));
}

WireAddress ClientPort::address() const {
  WireAddress address = local_network_ ? local_network_->address() : WireAddress();
  if (network_.ethernet() != nullptr)
    address.datagrams = drivers::inet::format_rank_address(ethdev_.self);
  address.job = job_of(config_.secret());
  address.can_add_udp = !wires_.deferred_udp.empty();
  address.dataplane = network_.id();
  address.port = std::to_string(ntohs(ethdev_.self.port));
  return address;
}

void ClientPort::resolve_paths(std::span<const WireAddress> ranks) {
  constexpr Duration longest_for_links = std::chrono::seconds(30);
  if (is_socket_service())
    return own_paths_.assign(config_.size, local_network_->service_path(config_));
  if (config_.role == Role::client) {
    add_hop(transport::server_rank, "the server",
            to_udp_address(drivers::inet::first_ipv4_or_any(config_.server_addresses)));
  }
  const WireAddress own = address();
  std::vector<WireAddress> others(ranks.size());
  for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
    if (rank == config_.rank) continue;
    const std::string who = fmt::format("rank {}", rank);
    if (own.shares_dataplane(ranks[rank])) {
      const auto port = drivers::parse_number<std::uint16_t>(who, ranks[rank].port, 1, 65535);
      add_hop(rank, who, {.ip = ethdev_.self.ip, .port = htons(port)});
    } else if (network_.ethernet() != nullptr && !ranks[rank].datagrams.empty()) {
      add_hop(
          rank, who,
          to_udp_address(drivers::inet::parse_rank_address(rank, ranks[rank].datagrams_for(own))));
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
  } else if (network_.ethernet() != nullptr) {
    hops_.push_back({rank, peer, network_.ethernet()->next_hop(who, peer)});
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
  const bool serves_on_mux = config.role == Role::server && !port.is_socket_service();
  // Frames would pile up at a virtual port that no path polls.
  if (serves_on_mux || !port.hops_.empty()) {
    driver_.add_shared_port(virtual_port_.emplace(core_switch, port.ethdev_.self.port));
  }
  drivers::Driver* driver = &driver_;
  if (config.faults.any()) {
    driver = &faults_.emplace(driver_, port.pool(), config.faults, config.rank);
  }
  if (serves_on_mux) paths.assign(paths.size(), {driver});
  for (const auto& [rank, peer, next, responder] : port.hops_) {
    paths[rank] = {.driver = driver,
                   .route = driver_.add_route_through(next, 0, peer),
                   .responder = responder};
  }
  paths[config.rank] = {&loopback_};
}

}  // namespace oriel::dataplane
