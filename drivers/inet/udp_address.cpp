#include "drivers/inet/udp_address.hpp"

#include <arpa/inet.h>

#include <array>

#include "drivers/settings.hpp"

namespace oriel::drivers::inet {

std::string format_ip(rte_be32_t ip) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return ::inet_ntop(AF_INET, &ip, text.data(), text.size());
}

std::string format_rank_address(const SocketAddress& address) {
  return "udp " + address.to_string();
}

std::string format_rank_address(const UdpAddress& udp) {
  return format_rank_address(SocketAddress(in_addr{udp.ip}, ntohs(udp.port)));
}

SocketAddress parse_rank_address(Rank rank, const std::string& address) {
  const auto [kind, where] = split(address, ' ');
  if (const auto udp = SocketAddress::parse(where); udp && kind == "udp") return *udp;
  throw Error(
      Errc::bad_option,
      fmt::format("rank {} is at '{}', on another wire; give all ranks one wire", rank, address));
}

UdpAddress to_udp_address(const SocketAddress& address) {
  if (address.is_v4()) return {.ip = address.ipv4().s_addr, .port = htons(address.port())};
  throw Error(
      Errc::bad_option,
      fmt::format("{} is an IPv6 address, which only the udp wire reaches", address.to_string()));
}

}  // namespace oriel::drivers::inet
