// The dataplane's wire, which all its cores and clients share.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "drivers/dpdk/port_mux.hpp"
#include "drivers/wires.hpp"

namespace oriel::dataplane {

/// A DPDK wire with an IPv4 address is the `PortMux`'s uplink. On udp, memif and verbs each client
/// has a socket or links of its own, so there the mux connects only this dataplane's clients to
/// each other.
class Network {
 public:
  /// Starts the wire's port, if it has one. Throws as `Node` does.
  Network(std::string name, std::size_t cores, std::size_t pool_frames);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  /// A random id, by which ranks see that they share a dataplane.
  [[nodiscard]] const std::string& id() const noexcept { return id_; }
  [[nodiscard]] std::optional<drivers::shm::MeshOptions> shared() const noexcept {
    return wires_.shared;
  }
  /// Whether the wire is udp or `auto`, and so each client may have a kernel socket.
  [[nodiscard]] bool has_sockets() const noexcept;
  /// Null without an uplink.
  [[nodiscard]] const drivers::dpdk::EthernetWire* ethernet() const noexcept { return ethernet_; }
  [[nodiscard]] drivers::dpdk::PortMux& mux() noexcept { return mux_; }
  [[nodiscard]] pools::FragmentPool& pool(std::size_t core) const noexcept { return *pools_[core]; }

 private:
  std::string name_;
  std::string id_;
  std::vector<std::unique_ptr<pools::FragmentPool>> pools_;
  drivers::Wires wires_;
  drivers::dpdk::EthernetWire* ethernet_;
  drivers::dpdk::PortMux mux_;
};

}  // namespace oriel::dataplane
