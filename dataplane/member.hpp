// Joins a job: opens the wires, meets the other ranks, and builds an engine with one endpoint.
#pragma once

#include <memory>
#include <optional>

#include "dataplane/config.hpp"
#include "dataplane/engine.hpp"
#include "dataplane/roster.hpp"
#include "drivers/loopback.hpp"
#include "drivers/neighbours.hpp"
#include "drivers/wires.hpp"
#include "pools/doorbell.hpp"

namespace oriel::dataplane {

/// Where a rank stands among its job's ranks on one machine.
struct HostPlace {
  int index = 0;
  int count = 1;
};

class Member {
 public:
  /// Blocks until every rank has arrived. Throws as `Node` does.
  explicit Member(const Config& config)
      : Member(config, drivers::Wires::choose(config.wire, config.size, config.faults.any())) {}
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member();

  [[nodiscard]] Engine& engine() noexcept { return engine_; }
  [[nodiscard]] Endpoint& endpoint() const noexcept { return *endpoint_; }
  [[nodiscard]] const Counters& counters() const noexcept { return counters_; }

  /// This rank's. Neighbours ring it after they publish a frame.
  [[nodiscard]] pools::Doorbell& doorbell() noexcept {
    return mesh_ ? mesh_->porch(mesh_->own_slot()).doorbell() : doorbell_;
  }
  /// Whether every wire in use rings the doorbell.
  [[nodiscard]] bool rings_doorbell() const noexcept { return rings_doorbell_; }
  /// Null unless the wire includes shared memory.
  [[nodiscard]] drivers::Neighbours* neighbours() const noexcept { return mesh_.get(); }
  /// See `Wire::pin`.
  std::shared_ptr<void> pin(MutableBytes memory);
  /// Null unless the wire includes verbs.
  [[nodiscard]] drivers::rdma::Device* device() const noexcept { return device_.get(); }
  [[nodiscard]] HostPlace host_place() const noexcept { return host_place_; }

 private:
  struct Addresses;

  Member(const Config& config, drivers::Wires wires);
  Member(const Config& config, drivers::Wires& wires, const Roster& roster);
  std::vector<transport::Path> find_paths(const Config& config, drivers::Driver* driver,
                                          Addresses& addresses, Time deadline);

  // Each member holds fragments of those above it, and so is destroyed before them.
  Counters counters_;
  pools::Doorbell doorbell_;
  bool rings_doorbell_ = false;
  HostPlace host_place_;
  std::unique_ptr<drivers::shm::Mesh> mesh_;
  pools::FragmentPool pool_;
  std::unique_ptr<drivers::Wire> wire_;
  std::unique_ptr<drivers::rdma::Device> device_;
  std::optional<drivers::FaultInjector> faults_;
  drivers::Loopback loopback_{pool_};
  Engine engine_{pool_, counters_};
  Endpoint* endpoint_ = nullptr;
};

}  // namespace oriel::dataplane
