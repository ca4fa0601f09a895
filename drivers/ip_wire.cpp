#include "drivers/ip_wire.hpp"

#include <fmt/format.h>

#include "drivers/inet/udp_address.hpp"

namespace oriel::drivers {

std::vector<Route> IpWire::connect(std::span<const std::string> addresses, Time /*deadline*/) {
  std::vector<Route> routes(addresses.size());
  for (Rank rank = 0; rank < std::ssize(addresses); ++rank) {
    if (rank == rank_ || addresses[rank].empty()) continue;
    routes[rank] =
        route_to(fmt::format("rank {}", rank), inet::parse_rank_address(rank, addresses[rank]));
  }
  return routes;
}

}  // namespace oriel::drivers
