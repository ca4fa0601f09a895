#include "drivers/inet/udp_address.hpp"

#include <arpa/inet.h>

#include <array>

#include "drivers/settings.hpp"

namespace oriel::drivers::inet {
namespace {

std::optional<UdpAddress> parse_ip_and_port(std::string_view text) {
  const auto [host, digits] = split(text, ':');
  const auto ip = parse_ip(host);
  std::uint16_t port = 0;
  const char* const end = digits.data() + digits.size();
  if (!ip || std::from_chars(digits.data(), end, port).ptr != end || port == 0) return std::nullopt;
  return UdpAddress{.ip = *ip, .port = htons(port)};
}

}  // namespace

std::optional<rte_be32_t> parse_ip(std::string_view text) {
  rte_be32_t ip = 0;
  if (::inet_pton(AF_INET, std::string(text).c_str(), &ip) != 1) return std::nullopt;
  return ip;
}

std::string format_ip(rte_be32_t ip) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return ::inet_ntop(AF_INET, &ip, text.data(), text.size());
}

UdpAddress parse_server_address(std::string_view address) {
  if (const auto udp = parse_ip_and_port(address)) return *udp;
  throw Error(Errc::bad_option,
              fmt::format("the server's address is '{}'; give IP:PORT, a socket's path with a '/' "
                          "in it, or @NAME",
                          address));
}

std::string format_rank_address(const UdpAddress& udp) {
  return fmt::format("udp {}:{}", format_ip(udp.ip), ntohs(udp.port));
}

UdpAddress parse_rank_address(Rank rank, const std::string& address) {
  const auto [kind, where] = split(address, ' ');
  if (const auto udp = parse_ip_and_port(where); udp && kind == "udp") return *udp;
  throw Error(
      Errc::bad_option,
      fmt::format("rank {} is at '{}', on another wire; give all ranks one wire", rank, address));
}

}  // namespace oriel::drivers::inet
