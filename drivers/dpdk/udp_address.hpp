// How ranks on a UDP wire tell each other where they are.
#pragma once

#include <optional>
#include <oriel/types.hpp>
#include <string>
#include <string_view>

#include "drivers/dpdk/udp.hpp"

namespace oriel::drivers::dpdk {

/// Reads dotted decimal.
std::optional<rte_be32_t> parse_ip(std::string_view text);
std::string spell_ip(rte_be32_t ip);
/// Reads `IP:PORT`. Throws `bad_option`.
Station server_at(std::string_view address);

/// What `Wire::address` gives.
std::string udp_address_of(const Station& station);
/// Reads that back, without a MAC address. Throws `bad_option` if `rank` is on another kind of
/// wire.
Station station_at(Rank rank, const std::string& address);

}  // namespace oriel::drivers::dpdk
