#include "drivers/inet/socket_address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "drivers/settings.hpp"

namespace oriel::drivers::inet {

SocketAddress::SocketAddress(in_addr ip, std::uint16_t port) noexcept {
  storage_.v4 = {AF_INET, htons(port), ip, {}};
}

SocketAddress::SocketAddress(const in6_addr& ip, std::uint16_t port, std::uint32_t scope) noexcept {
  if (IN6_IS_ADDR_V4MAPPED(&ip)) {
    storage_.v4 = {AF_INET, htons(port), {ip.s6_addr32[3]}, {}};
  } else {
    storage_.v6 = {AF_INET6, htons(port), 0, ip, IN6_IS_ADDR_LINKLOCAL(&ip) ? scope : 0};
  }
}

SocketAddress::SocketAddress(const sockaddr* address) noexcept {
  if (address->sa_family == AF_INET) {
    storage_.v4 = *reinterpret_cast<const sockaddr_in*>(address);
  } else {
    const auto& v6 = *reinterpret_cast<const sockaddr_in6*>(address);
    *this = SocketAddress(v6.sin6_addr, ntohs(v6.sin6_port), v6.sin6_scope_id);
  }
}

std::optional<SocketAddress> SocketAddress::parse_ip(std::string_view text) {
  if (in_addr ip{}; ::inet_pton(AF_INET, std::string(text).c_str(), &ip) == 1) {
    return SocketAddress(ip);
  }
  const auto [digits, interface] = split(text, '%');
  const unsigned scope = interface.empty() ? 0 : ::if_nametoindex(std::string(interface).c_str());
  in6_addr ip{};
  if (::inet_pton(AF_INET6, std::string(digits).c_str(), &ip) != 1 ||
      (digits != text && scope == 0)) {
    return std::nullopt;
  }
  return SocketAddress(ip, 0, scope);
}

std::optional<SocketAddress> SocketAddress::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view host = text.substr(0, colon);
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  if (has_brackets) host = host.substr(1, host.size() - 2);
  if (has_brackets != (host.find(':') != std::string_view::npos)) return std::nullopt;

  std::uint16_t port = 0;
  const char* const end = text.data() + text.size();
  const std::optional<SocketAddress> ip = parse_ip(host);
  if (!ip || std::from_chars(text.data() + colon + 1, end, port).ptr != end || port == 0) {
    return std::nullopt;
  }
  return ip->with_port(port);
}

SocketAddress SocketAddress::of_socket(int socket) noexcept {
  SocketAddress name;
  socklen_t size = sizeof name.storage_.v6;
  ::getsockname(socket, reinterpret_cast<sockaddr*>(&name.storage_.v6), &size);
  return SocketAddress(name.get());
}

Bytes SocketAddress::ip() const noexcept {
  return is_v4() ? Bytes(std::as_bytes(std::span(&storage_.v4.sin_addr, 1)))
                 : Bytes(std::as_bytes(std::span(&storage_.v6.sin6_addr, 1)));
}

SocketAddress SocketAddress::with_port(std::uint16_t port) const noexcept {
  SocketAddress changed = *this;
  (is_v4() ? changed.storage_.v4.sin_port : changed.storage_.v6.sin6_port) = htons(port);
  return changed;
}

bool SocketAddress::is_wildcard() const noexcept {
  return std::ranges::all_of(ip(), [](std::byte part) { return part == std::byte{0}; });
}

bool SocketAddress::is_loopback() const noexcept {
  return is_v4() ? ntohl(storage_.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                 : IN6_IS_ADDR_LOOPBACK(&storage_.v6.sin6_addr);
}

bool SocketAddress::is_link_local() const noexcept {
  return is_v4() ? ntohl(storage_.v4.sin_addr.s_addr) >> 16 == 0xa9fe
                 : IN6_IS_ADDR_LINKLOCAL(&storage_.v6.sin6_addr);
}

bool SocketAddress::is_in(const SocketAddress& network, unsigned prefix_length) const noexcept {
  if (family() != network.family()) return false;
  const Bytes own = ip();
  const Bytes other = network.ip();
  for (unsigned at = 0; at < own.size() && 8 * at < prefix_length; ++at) {
    const unsigned host_bits = 8 - std::min(prefix_length - 8 * at, 8U);
    if (((own[at] ^ other[at]) >> host_bits) != std::byte{0}) return false;
  }
  return true;
}

bool SocketAddress::has_ip_of(const SocketAddress& other) const noexcept {
  return std::ranges::equal(ip(), other.ip());
}

std::string SocketAddress::ip_to_string() const {
  std::array<char, INET6_ADDRSTRLEN + IF_NAMESIZE> text{};
  ::getnameinfo(get(), size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::string SocketAddress::to_string() const {
  return is_v4() ? fmt::format("{}:{}", ip_to_string(), port())
                 : fmt::format("[{}]:{}", ip_to_string(), port());
}

}  // namespace oriel::drivers::inet
