// What the kernel knows about a network interface.
#pragma once

#include <netinet/in.h>

#include <cstddef>
#include <string>

namespace oriel::drivers::dpdk {

struct Interface {
  std::string name;
  in_addr_t address = 0;
  in_addr_t netmask = 0;
  std::size_t mtu = 0;
  std::size_t queues = 1;

  /// Throws `wire_unavailable` unless the interface exists, is up and has an IPv4 address.
  static Interface find(const std::string& name);
};

}  // namespace oriel::drivers::dpdk
