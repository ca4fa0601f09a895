// The options of the wire `pci:ADDRESS,ip=CIDR,...`.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "drivers/inet/udp_headers.hpp"

namespace oriel::drivers::dpdk {

struct PciOptions {
  static constexpr std::size_t largest_mtu = 9000;

  std::string address;  ///< As sysfs spells it.
  inet::UdpAddress self;
  rte_be32_t netmask = 0;
  std::optional<rte_be32_t> gateway;
  std::size_t mtu = 0;  ///< Zero if not given.
  std::chrono::milliseconds link_timeout{};
  bool yields_to_congestion = true;
  bool uses_interrupts = true;
  bool encrypts = true;
  std::string capture;

  /// `what` names the wire in errors. Throws `bad_option`.
  static PciOptions parse(const std::string& what, std::string_view address,
                          std::string_view options);

  [[nodiscard]] bool is_in_subnet(rte_be32_t ip) const noexcept {
    return ((ip ^ self.ip) & netmask) == 0;
  }
};

}  // namespace oriel::drivers::dpdk
