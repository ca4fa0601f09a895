#include "drivers/dpdk/udp_address.hpp"

#include <arpa/inet.h>

#include <array>

#include "drivers/settings.hpp"

namespace oriel::drivers::dpdk {

std::optional<rte_be32_t> parse_ip(std::string_view text) {
  rte_be32_t ip = 0;
  if (::inet_pton(AF_INET, std::string(text).c_str(), &ip) != 1) return std::nullopt;
  return ip;
}

std::string udp_address_of(const Station& station) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return fmt::format("udp {}:{}", ::inet_ntop(AF_INET, &station.ip, text.data(), text.size()),
                     ntohs(station.port));
}

Station station_at(Rank rank, const std::string& address) {
  const auto [kind, where] = split(address, ' ');
  const auto [host, port] = split(where, ':');
  const auto ip = parse_ip(host);
  if (kind != "udp" || !ip) {
    throw Error(
        Errc::bad_option,
        fmt::format("rank {} is at '{}', on another wire; give all ranks one wire", rank, address));
  }
  return {.ip = *ip, .port = htons(parse_number<std::uint16_t>("a rank's port", port, 1, 65535))};
}

}  // namespace oriel::drivers::dpdk
