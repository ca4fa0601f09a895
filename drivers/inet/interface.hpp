// What the kernel knows about a network interface.
#pragma once

#include <netinet/in.h>

#include <cstddef>
#include <optional>
#include <string>

namespace oriel::drivers::inet {

struct Interface {
  std::string name;
  in_addr_t address = 0;
  in_addr_t netmask = 0;
  std::size_t mtu = 0;
  std::size_t queues = 1;
  int index = 0;

  /// Throws `wire_unavailable` unless the interface exists, is up and has an IPv4 address.
  static Interface find(const std::string& name);

  /// `peer` itself or a router, by this interface's entries in the kernel's main routing table.
  [[nodiscard]] std::optional<in_addr_t> next_hop(in_addr_t peer) const;
};

}  // namespace oriel::drivers::inet
