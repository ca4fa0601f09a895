#include "drivers/inet/host_addresses.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <oriel/error.hpp>
#include <system_error>

#include "base/descriptor.hpp"

namespace oriel::drivers::inet {
namespace {

// A bridge, a tunnel or a veth reports a figure that says nothing of the network behind it.
std::uint32_t speed_of(const base::Descriptor& socket, ifreq request) noexcept {
  const auto ask = [&](auto& question, std::uint32_t command) {
    question.cmd = command;
    request.ifr_data = reinterpret_cast<char*>(&question);
    return ::ioctl(socket.get(), SIOCETHTOOL, &request) == 0;
  };
  ethtool_drvinfo device{};
  ethtool_cmd link{};
  if (!ask(device, ETHTOOL_GDRVINFO) || !ask(link, ETHTOOL_GSET)) return 0;
  const std::string_view driver = device.driver;
  const std::uint32_t speed = ethtool_cmd_speed(&link);
  const bool is_virtual = driver == "bridge" || driver == "tun" || driver == "veth";
  return is_virtual || speed == static_cast<std::uint32_t>(SPEED_UNKNOWN) ? 0 : speed;
}

}  // namespace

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
                         (entry->ifa_flags & IFF_RUNNING) != 0, speed_of(socket, request)});
  }
  std::ranges::stable_sort(addresses, {}, [](const HostAddress& address) {
    return std::pair(address.ip.is_link_local(), !address.ip.is_v4());
  });
  return addresses;
}

}  // namespace oriel::drivers::inet
