// The dataplane's wire, as all its cores and programs share it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "drivers/dpdk/port_mux.hpp"
#include "drivers/wires.hpp"

namespace oriel::dataplane {

/// A wire with an IPv4 address is the switchboard's uplink. memif and verbs have links of their own
/// for each job, so there the switchboard joins only the dataplane's own programs.
class Network {
 public:
  /// Starts the wire's port, if it has one. Throws as `Node` does.
  Network(std::string name, std::size_t cores, std::size_t pool_frames);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  /// Tells this dataplane from any other.
  [[nodiscard]] const std::string& id() const noexcept { return id_; }
  [[nodiscard]] std::optional<drivers::shm::MeshOptions> shared() const noexcept {
    return wires_.shared;
  }
  /// Null without an uplink.
  [[nodiscard]] const drivers::dpdk::UdpWire* udp() const noexcept { return udp_; }
  [[nodiscard]] drivers::dpdk::PortMux& board() noexcept { return board_; }
  [[nodiscard]] pools::FragmentPool& pool(std::size_t core) const noexcept { return *pools_[core]; }

 private:
  std::string name_;
  std::string id_;
  std::vector<std::unique_ptr<pools::FragmentPool>> pools_;
  drivers::Wires wires_;
  drivers::dpdk::UdpWire* udp_;
  drivers::dpdk::PortMux board_;
};

}  // namespace oriel::dataplane
