// An IPv4 or IPv6 address and a port, in the form that the kernel's sockets take.
#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/basics.hpp"

namespace oriel::drivers::inet {

/// An IPv4 address is always held as one, and never in the IPv4-mapped form in which a dual-stack
/// socket reports it. Linux takes it as it is for a destination on such a socket.
class SocketAddress {
 public:
  /// 0.0.0.0:0.
  SocketAddress() noexcept : SocketAddress(in_addr{}) {}
  explicit SocketAddress(in_addr ip, std::uint16_t port = 0) noexcept;
  explicit SocketAddress(const in6_addr& ip, std::uint16_t port = 0,
                         std::uint32_t scope = 0) noexcept;
  /// `address` must be of the family `AF_INET` or `AF_INET6`.
  explicit SocketAddress(const sockaddr* address) noexcept;

  /// Reads `10.0.0.1`, `fd00::1` or `fe80::1%eth0`. The port is 0.
  static std::optional<SocketAddress> parse_ip(std::string_view text);
  /// Reads `10.0.0.1:7000` or `[fd00::1]:7000`, with a port other than 0.
  static std::optional<SocketAddress> parse(std::string_view text);
  /// The address that a socket is bound to.
  static SocketAddress of_socket(int socket) noexcept;

  [[nodiscard]] const sockaddr* get() const noexcept {
    return reinterpret_cast<const sockaddr*>(&storage_.v6);
  }
  [[nodiscard]] socklen_t size() const noexcept {
    return is_v4() ? sizeof storage_.v4 : sizeof storage_.v6;
  }
  [[nodiscard]] int family() const noexcept { return storage_.v6.sin6_family; }
  [[nodiscard]] bool is_v4() const noexcept { return family() == AF_INET; }

  /// 4 or 16 bytes, in network order.
  [[nodiscard]] Bytes ip() const noexcept;
  /// For an address that `is_v4`.
  [[nodiscard]] in_addr ipv4() const noexcept { return storage_.v4.sin_addr; }
  [[nodiscard]] std::uint16_t port() const noexcept { return ntohs(storage_.v6.sin6_port); }
  [[nodiscard]] SocketAddress with_port(std::uint16_t port) const noexcept;

  [[nodiscard]] bool is_wildcard() const noexcept;
  [[nodiscard]] bool is_loopback() const noexcept;
  [[nodiscard]] bool is_link_local() const noexcept;
  /// Whether both are of one family, and agree in their first `prefix_length` bits.
  [[nodiscard]] bool is_in(const SocketAddress& network, unsigned prefix_length) const noexcept;
  [[nodiscard]] bool has_ip_of(const SocketAddress& other) const noexcept;
  bool operator==(const SocketAddress& other) const noexcept {
    return port() == other.port() && has_ip_of(other);
  }

  /// What `parse_ip` and `parse` read.
  [[nodiscard]] std::string ip_to_string() const;
  [[nodiscard]] std::string to_string() const;

 private:
  // Both begin with the family and the port.
  union {
    sockaddr_in6 v6{};
    sockaddr_in v4;
  } storage_;
};

}  // namespace oriel::drivers::inet
