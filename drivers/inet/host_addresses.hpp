// The IP addresses that the kernel has on this host's interfaces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "drivers/inet/socket_address.hpp"

namespace oriel::drivers::inet {

struct HostAddress {
  std::string interface;
  SocketAddress ip;  ///< Without a port.
  unsigned prefix_length = 0;
  std::size_t mtu = 0;
  bool has_carrier = false;
  std::uint32_t speed = 0;  ///< The link's, in Mbit/s, or 0 if that is not known.
};

/// Those of every interface that is up, loopback included: first IPv4, then IPv6, and link-local
/// addresses last. Throws `wire_unavailable`.
std::vector<HostAddress> host_addresses();

}  // namespace oriel::drivers::inet
