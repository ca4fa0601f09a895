// The wires that one engine owns, as opposed to those of a dataplane process.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <span>

#include "dataplane/bootstrap/config.hpp"
#include "dataplane/bootstrap/wire_address.hpp"
#include "dataplane/engine/address_choice.hpp"
#include "drivers/shm/service_driver.hpp"
#include "drivers/wires.hpp"
#include "transport/auth/shared_key.hpp"
#include "transport/peers.hpp"

namespace oriel::dataplane {

/// It holds one or two datagram wires, an RDMA device, a service's shared-memory driver, or
/// nothing.
class LocalNetwork {
 public:
  static pools::PoolSizes pool_sizes(const Config& config, const drivers::Wires& wires);

  /// Takes all of `wires` but shared memory. The pool and the counters must outlive it.
  LocalNetwork(const Config& config, drivers::Wires& wires, const std::string& path_prefix,
               pools::FragmentPool& pool, Counters& counters);

  [[nodiscard]] WireAddress address() const;
  /// The step before `resolve_paths` in a job that `needs_address_checks`. Blocks, and throws.
  void check_addresses(const Config& config, std::span<const WireAddress> ranks,
                       const ChoiceBarrier& barrier);
  /// Fills in the missing paths to the ranks that are on these wires. Blocks, and throws.
  void resolve_paths(std::span<const WireAddress> ranks, std::span<transport::Path> paths,
                     Time deadline);
  /// A client's path to its server, or a server's to all its clients.
  transport::Path service_path(const Config& config);

  [[nodiscard]] bool is_shared_memory() const noexcept { return shm_service_.has_value(); }
  [[nodiscard]] drivers::rdma::Device* device() const noexcept { return device_.get(); }
  /// See `Wire::pin`.
  std::shared_ptr<void> pin(MutableBytes memory);

 private:
  void add_second_rails(std::span<const WireAddress> ranks, std::span<transport::Path> paths,
                        Time deadline);

  [[nodiscard]] transport::Responder responder() const noexcept;

  bool is_prompt_;
  bool can_add_udp_;
  std::string job_;
  std::vector<std::string> chosen_addresses_;  // by rank, after `check_addresses`
  transport::SharedKey key_;
  std::unique_ptr<drivers::Wire> wire_;
  std::unique_ptr<drivers::Wire> second_wire_;
  std::unique_ptr<drivers::rdma::Device> device_;
  std::optional<drivers::shm::ShmServiceDriver> shm_service_;
  std::list<drivers::FaultInjector> faults_;
  drivers::Driver* driver_ = nullptr;
  drivers::Driver* second_driver_ = nullptr;
};

}  // namespace oriel::dataplane
