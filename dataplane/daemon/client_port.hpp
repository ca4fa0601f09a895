// One program's way onto the dataplane's wire.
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

/// It has a UDP port on the switchboard and, on memif and verbs, a wire and a pool of its own. What
/// blocks happens here, in the program's attendant, so that no core waits for it.
class ClientPort {
 public:
  /// memif's sockets lie in the job's directory, so only a program `of_this_user` gets memif links.
  ClientPort(Network& network, std::size_t core, const AttachRequest& application,
             bool of_this_user);

  [[nodiscard]] WireAddress address() const;
  /// Finds the ways to a job's ranks, or with none of them to a server or its clients.
  void reach(std::span<const WireAddress> ranks);

  /// The core's side of the outlet. Only the core's thread makes, uses and destroys it.
  class Plug {
   public:
    Plug(ClientPort& outlet, drivers::dpdk::Switch& lines);

    std::vector<transport::Path> paths;  ///< Some may not exist.

   private:
    std::optional<drivers::dpdk::Switch::VirtualPort> extension_;
    drivers::dpdk::EthdevDriver driver_;
    std::optional<drivers::FaultInjector> faults_;
    drivers::Loopback loopback_;
  };

  [[nodiscard]] pools::FragmentPool& pool() const noexcept { return *pool_; }
  [[nodiscard]] drivers::rdma::Device* device() const noexcept {
    return own_wire_ ? own_wire_->device() : nullptr;
  }
  [[nodiscard]] bool is_steered() const noexcept { return number_->is_steered(); }

  Counters counters;

 private:
  /// A peer that the switchboard reaches.
  struct Hop {
    Rank rank;
    drivers::inet::UdpAddress peer;
    rte_be32_t next;
    transport::Responder responder = transport::Responder::engine;
  };

  [[nodiscard]] rte_be16_t wanted_port() const;
  void add_hop(Rank rank, std::string_view who, drivers::inet::UdpAddress peer);

  Network& network_;
  const Config& config_;
  drivers::dpdk::EthdevConfig ethdev_;
  std::unique_ptr<drivers::dpdk::PortMux::Binding> number_;
  std::optional<pools::FragmentPool> own_pool_;
  pools::FragmentPool* pool_;
  std::optional<LocalNetwork> own_wire_;
  std::vector<transport::Path> own_paths_;
  std::vector<Hop> hops_;
};

}  // namespace oriel::dataplane
