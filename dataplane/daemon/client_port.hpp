// One client's port on the dataplane's wire, and its paths to its peers.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "dataplane/daemon/attach_request.hpp"
#include "dataplane/daemon/network.hpp"
#include "dataplane/engine/local_network.hpp"
#include "drivers/dpdk/switch.hpp"
#include "drivers/loopback.hpp"

namespace oriel::dataplane {

/// It has a UDP port on the `PortMux` and, on udp, memif and verbs, a wire and a pool of its own.
/// Its calls may block, so the client's control thread makes them, and never a core.
class ClientPort {
 public:
  /// memif's sockets lie in the job's directory, so only a client `of_this_user` gets memif links.
  ClientPort(Network& network, std::size_t core, const AttachRequest& request, bool of_this_user);

  [[nodiscard]] WireAddress address() const;
  /// Under `auto`, opens the socket of a rank whose job has other hosts.
  void add_udp();
  /// See `LocalNetwork::check_addresses`.
  void check_addresses(std::span<const WireAddress> ranks, const ChoiceBarrier& barrier);
  /// Finds the paths to a job's ranks. For a server or its client, `ranks` is empty.
  void resolve_paths(std::span<const WireAddress> ranks);

  /// The port's drivers. Only the core's thread makes, uses and destroys them.
  class Drivers {
   public:
    Drivers(ClientPort& port, drivers::dpdk::Switch& core_switch);

    std::vector<transport::Path> paths;  ///< Some may not exist.

   private:
    std::optional<drivers::dpdk::Switch::VirtualPort> virtual_port_;
    drivers::dpdk::EthdevDriver driver_;
    std::optional<drivers::FaultInjector> faults_;
    drivers::Loopback loopback_;
  };

  [[nodiscard]] pools::FragmentPool& pool() const noexcept { return *pool_; }
  [[nodiscard]] drivers::rdma::Device* device() const noexcept {
    return local_network_ ? local_network_->device() : nullptr;
  }
  [[nodiscard]] bool is_steered() const noexcept { return binding_->is_steered(); }

  Counters counters;

 private:
  /// A peer that is reached through the `PortMux`.
  struct Hop {
    Rank rank;
    drivers::inet::UdpAddress peer;
    rte_be32_t next;
    transport::Responder responder = transport::Responder::engine;
  };

  [[nodiscard]] rte_be16_t wanted_port() const;
  void open_own_wire();
  /// Whether this is a server or its client, on a kernel socket and not on the `PortMux`.
  [[nodiscard]] bool is_socket_service() const noexcept {
    return config_.role != transport::Role::rank && network_.has_sockets();
  }
  void add_hop(Rank rank, std::string_view who, drivers::inet::UdpAddress peer);

  Network& network_;
  const Config& config_;
  const std::string& path_prefix_;
  drivers::Wires wires_;  // those that are not open yet
  drivers::dpdk::EthdevConfig ethdev_;
  std::unique_ptr<drivers::dpdk::PortMux::Binding> binding_;
  std::optional<pools::FragmentPool> own_pool_;
  pools::FragmentPool* pool_;
  std::optional<LocalNetwork> local_network_;
  std::vector<transport::Path> own_paths_;
  std::vector<Hop> hops_;
};

}  // namespace oriel::dataplane
