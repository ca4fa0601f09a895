// A wire whose one DPDK port has an IPv4 address on a real network: pci, af_xdp or af_packet.
#pragma once

#include <optional>

#include "drivers/dpdk/ethdev_driver.hpp"
#include "drivers/ip_wire.hpp"

namespace oriel::drivers::dpdk {

/// Either `open` gives the port to one engine, or `start` gives it to a dataplane process.
class EthernetWire : public IpWire {
 public:
  Driver& open(pools::FragmentPool& pool, Counters& counters, const JobInfo& job) final;
  [[nodiscard]] std::string address() const final;

  void listen_at(const inet::SocketAddress& address) final;
  Route route_to(std::string_view who, const inet::SocketAddress& address) final;

  /// Starts the port, with a pair of queues for each pool as far as the device has them.
  virtual std::unique_ptr<Port> start(const ReceivePools& pools) = 0;
  [[nodiscard]] virtual EthdevConfig config_for(const Port& port) const = 0;
  /// `peer`'s address or its router's. Throws `peer_unreachable`, naming `who`.
  [[nodiscard]] virtual rte_be32_t next_hop(std::string_view who,
                                            const inet::UdpAddress& peer) const = 0;
  /// Reserves a UDP port in the kernel until the result is closed. A `port` of 0 is set to a free
  /// one. Throws `wire_unavailable`.
  [[nodiscard]] virtual base::Descriptor reserve(rte_be16_t& /*port*/) const {
    return base::Descriptor();
  }
  /// Redirects a UDP port's frames from the kernel to DPDK until the result is destroyed. Call it
  /// after `start`. Throws `wire_unavailable`.
  [[nodiscard]] virtual std::shared_ptr<void> admit(rte_be16_t /*port*/) const { return nullptr; }
  /// Throws `bad_option` unless a server at `wanted` would be on this wire.
  void check_own(const inet::UdpAddress& wanted) const;

 protected:
  virtual PinnedMemory* pin_through(Port& /*port*/) { return nullptr; }
  static Error unreachable(std::string_view who, const inet::UdpAddress& peer,
                           std::string_view why);

  inet::UdpAddress self_;
  base::Descriptor reservation_;
  std::shared_ptr<void> redirection_;
  std::optional<EthdevDriver> driver_;
};

}  // namespace oriel::drivers::dpdk
