// The text forms of addresses on a UDP wire.
#pragma once

#include <oriel/types.hpp>
#include <string>
#include <string_view>

#include "drivers/inet/socket_address.hpp"
#include "drivers/inet/udp_headers.hpp"

namespace oriel::drivers::inet {

std::string format_ip(rte_be32_t ip);

/// What `Wire::address` gives.
std::string format_rank_address(const SocketAddress& address);
std::string format_rank_address(const UdpAddress& udp);
/// Reads that back. Throws `bad_option` if `rank` is on another kind of wire.
SocketAddress parse_rank_address(Rank rank, const std::string& address);

/// The same address for a DPDK port, without a MAC address. Throws `bad_option` for IPv6.
UdpAddress to_udp_address(const SocketAddress& address);

}  // namespace oriel::drivers::inet
