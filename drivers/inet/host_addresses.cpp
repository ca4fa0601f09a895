#include "drivers/inet/host_addresses.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <oriel/error.hpp>
#include <system_error>

#include "base/descriptor.hpp"

namespace oriel::drivers::inet {

std::vector<HostAddress> host_addresses() {
  const base::Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifaddrs* first = nullptr;
  if (!socket || ::getifaddrs(&first) != 0) {
    throw Error(Errc::wire_unavailable, fmt::format("cannot list this host's addresses: {}",
                                                    std::generic_category().message(errno)));
  }
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> list(first, ::freeifaddrs);

  std::vector<HostAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    ifreq request{};
    std::string_view(entry->ifa_name).copy(request.ifr_name, IFNAMSIZ - 1);
    if ((family != AF_INET && family != AF_INET6) || (entry->ifa_flags & IFF_UP) == 0 ||
        ::ioctl(socket.get(), SIOCGIFMTU, &request) != 0) {
      continue;
    }
    const SocketAddress netmask(entry->ifa_netmask);
    unsigned prefix_length = 0;
    for (const std::byte part : netmask.ip()) {
      prefix_length += std::popcount(static_cast<std::uint8_t>(part));
    }
    addresses.push_back({entry->ifa_name, SocketAddress(entry->ifa_addr), prefix_length,
                         static_cast<std::size_t>(request.ifr_mtu),
                         (entry->ifa_flags & IFF_RUNNING) != 0});
  }
  std::ranges::stable_sort(addresses, {}, [](const HostAddress& address) {
    return std::pair(address.ip.is_link_local(), !address.ip.is_v4());
  });
  return addresses;
}

}  // namespace oriel::drivers::inet
