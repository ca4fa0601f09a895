// Turns the host names that users give into addresses.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "drivers/inet/socket_address.hpp"

namespace oriel::drivers::inet {

struct HostAndPort {
  /// Reads `NAME:PORT`, `10.0.0.1:PORT` or `[fd00::1]:PORT`, and looks nothing up.
  static std::optional<HostAndPort> parse(std::string_view text);

  std::string host;
  std::uint16_t port = 0;
};

// These take a name or a numeric address. They block for as long as the system's resolver does, and
// throw `bad_option`, naming `what`.

/// At least one address, in the resolver's order of preference.
std::vector<SocketAddress> resolve(std::string_view what, const HostAndPort& place);
/// The first IPv4 address, for the wires that have no IPv6.
in_addr resolve_ipv4(std::string_view what, std::string_view host);

/// The first IPv4 address of a list that is not empty, or else its first.
const SocketAddress& first_ipv4_or_any(std::span<const SocketAddress> addresses) noexcept;
/// Whether `host` is a numeric address, or has the form of a name.
bool is_host(std::string_view host);

}  // namespace oriel::drivers::inet
