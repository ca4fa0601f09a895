// The two ends of a datagram's way.
#pragma once

#include "drivers/inet/socket_address.hpp"

namespace oriel::drivers::udp {

struct Flow {
  inet::SocketAddress peer;
  /// The address that the peer dialled, on a socket that has several. Otherwise it is a wildcard,
  /// and the kernel chooses. It has no port.
  inet::SocketAddress local;

  bool operator==(const Flow&) const = default;
};

}  // namespace oriel::drivers::udp
