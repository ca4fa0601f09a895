#include "drivers/inet/resolver.hpp"

#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "base/scope_exit.hpp"

namespace oriel::drivers::inet {

// Digits and dots alone are a mistyped address, not a name: the resolver would read 10.0.1 as
// 10.0.0.1.
bool is_host(std::string_view host) {
  constexpr std::string_view name_characters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  return SocketAddress::parse_ip(host) ||
         (host.find_first_not_of(name_characters) == std::string_view::npos &&
          host.find_first_not_of("0123456789.") != std::string_view::npos);
}

std::optional<HostAndPort> HostAndPort::parse(std::string_view text) {
  if (const auto numeric = SocketAddress::parse(text)) {
    return HostAndPort{numeric->ip_to_string(), numeric->port()};
  }
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || !is_host(text.substr(0, colon))) return std::nullopt;
  HostAndPort place{std::string(text.substr(0, colon))};
  const char* const end = text.data() + text.size();
  const bool has_port = std::from_chars(text.data() + colon + 1, end, place.port).ptr == end;
  return has_port && place.port != 0 ? std::optional(place) : std::nullopt;
}

std::vector<SocketAddress> resolve(std::string_view what, const HostAndPort& place) {
  if (const auto ip = SocketAddress::parse_ip(place.host)) return {ip->with_port(place.port)};
  addrinfo hints{};
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  const int status =
      is_host(place.host) ? ::getaddrinfo(place.host.c_str(), nullptr, &hints, &found) : EAI_NONAME;
  if (status != 0) {
    throw Error(Errc::bad_option,
                fmt::format("cannot resolve '{}' in {}: {}; check the name, or give an IP address",
                            place.host, what,
                            status == EAI_SYSTEM ? std::generic_category().message(errno)
                                                 : ::gai_strerror(status)));
  }
  const base::ScopeExit release{[found] { ::freeaddrinfo(found); }};
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    const SocketAddress address = SocketAddress(entry->ai_addr).with_port(place.port);
    if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(address);
  }
  return addresses;
}

in_addr resolve_ipv4(std::string_view what, std::string_view host) {
  const SocketAddress address = first_ipv4_or_any(resolve(what, {std::string(host)}));
  if (address.is_v4()) return address.ipv4();
  throw Error(Errc::bad_option, fmt::format("'{}' in {} has no IPv4 address", host, what));
}

const SocketAddress& first_ipv4_or_any(std::span<const SocketAddress> addresses) noexcept {
  const auto found = std::ranges::find_if(addresses, &SocketAddress::is_v4);
  return found != addresses.end() ? *found : addresses.front();
}

}  // namespace oriel::drivers::inet
