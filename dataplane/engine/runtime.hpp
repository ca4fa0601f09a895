// A node's place in a job or a service: opens the wires, exchanges addresses, and builds an engine
// with one endpoint.
#pragma once

#include <memory>
#include <optional>

#include "dataplane/bootstrap/address_exchange.hpp"
#include "dataplane/bootstrap/config.hpp"
#include "dataplane/engine/daemon_link.hpp"
#include "dataplane/engine/engine.hpp"
#include "dataplane/engine/local_network.hpp"
#include "drivers/loopback.hpp"
#include "drivers/neighbours.hpp"

namespace oriel::dataplane {

/// A rank's index among its job's ranks on one machine.
struct HostPlace {
  int index = 0;
  int count = 1;
};

class Runtime {
 public:
  /// Blocks until every rank of a job has arrived. Throws as `Node` does.
  explicit Runtime(const Config& config);
  /// A job of one that can send nothing, which takes the place of a runtime that recovery could not
  /// rebuild. It needs only a little heap.
  struct Isolated {};
  explicit Runtime(Isolated tag, drivers::Wires none = {});
  ~Runtime();

  [[nodiscard]] Engine& engine() noexcept { return *engine_; }
  [[nodiscard]] Endpoint& endpoint() const noexcept { return *endpoint_; }
  [[nodiscard]] transport::Role role() const noexcept { return endpoint_->peers.role(); }
  [[nodiscard]] const Counters& counters() const noexcept { return counters_; }
  /// The caller must hold the engine.
  void describe(const telemetry::Report& report) const;

  /// Whether every frame comes through shared memory, from a neighbour or a dataplane.
  [[nodiscard]] bool is_shared_memory_only() const noexcept;
  /// Null unless the wire includes shared memory.
  [[nodiscard]] drivers::Neighbours* neighbours() const noexcept { return mesh_.get(); }
  /// See `Wire::pin`.
  std::shared_ptr<void> pin(MutableBytes memory) {
    engine_->throw_if_out_of_memory();
    return network_->pin(memory);
  }
  /// Null unless the wire includes verbs, and is this process's own.
  [[nodiscard]] drivers::rdma::Device* device() const noexcept { return network_->device(); }
  /// Null unless a dataplane process has the connections.
  [[nodiscard]] transport::Relay* relay() const noexcept { return relay_.get(); }
  /// Whether the dataplane serves this rank's part of the windows that a group with these members
  /// allocates. If so, no neighbour maps any of them.
  [[nodiscard]] bool offloads_windows_of(const match::Members& members) const noexcept;
  [[nodiscard]] HostPlace host_place() const noexcept { return host_place_; }
  /// For each rank, the lowest one that could share memory with it. Empty outside a job.
  [[nodiscard]] std::span<const Rank> hosts() const noexcept { return hosts_; }

 private:
  using Paths = std::vector<transport::Path>;

  Runtime(const Config& config, drivers::Wires wires);
  Runtime(const Config& config, drivers::Wires& wires, AddressExchange&& exchange);
  struct Addresses;

  /// Makes the pool and the wires that use it, in place of any that exist.
  void open_network(const Config& config, drivers::Wires& wires, const std::string& path_prefix);
  Paths join_job(const Config& config, drivers::Wires& wires, DaemonLink* link,
                 AddressExchange& exchange);
  Addresses exchange_addresses(const Config& config, const std::string& shm_address,
                               const DaemonLink* link, AddressExchange& exchange) const;
  void check_addresses(const Config& config, std::span<const WireAddress> ranks, DaemonLink* link,
                       AddressExchange& exchange);
  /// Keeps the paths that exist, and has the dataplane serve the rest.
  void attach(DaemonLink& link, std::span<const WireAddress> ranks, Paths& paths);

  RejoinState* rejoin_state_;

  // Each member holds fragments of those above it, and so is destroyed before them.
  Counters counters_;
  HostPlace host_place_;
  std::vector<Rank> hosts_;
  std::string wire_name_;
  std::unique_ptr<drivers::shm::Mesh> mesh_;
  bool has_rings_ = false;  // whether frames to neighbours go through the mesh's rings
  std::unique_ptr<transport::Relay> relay_;
  // The constructor sets these four. Under `auto` it learns only from the exchange whether the pool
  // must suit the udp wire.
  std::optional<pools::FragmentPool> pool_;
  std::optional<LocalNetwork> network_;
  std::optional<drivers::Loopback> loopback_;
  std::optional<Engine> engine_;
  Endpoint* endpoint_ = nullptr;
};

}  // namespace oriel::dataplane
