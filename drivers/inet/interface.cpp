#include "drivers/inet/interface.hpp"

#include <fmt/format.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <bit>
#include <fstream>
#include <memory>
#include <oriel/error.hpp>
#include <sstream>
#include <vector>

#include "base/descriptor.hpp"
#include "drivers/inet/udp_headers.hpp"

namespace oriel::drivers::inet {
namespace {

std::vector<std::string> interface_names() {
  const std::unique_ptr<struct if_nameindex, decltype(&if_freenameindex)> list(if_nameindex(),
                                                                               if_freenameindex);
  std::vector<std::string> names;
  for (auto* entry = list.get(); entry != nullptr && entry->if_name != nullptr; ++entry) {
    names.emplace_back(entry->if_name);
  }
  return names;
}

in_addr_t address_in(const sockaddr& address) {
  return reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr;
}

}  // namespace

Interface Interface::find(const std::string& name) {
  const base::Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  const auto ask = [&](unsigned long what) { return ::ioctl(socket.get(), what, &request) == 0; };
  const auto refuse = [&](const std::string& why) {
    return Error(Errc::wire_unavailable, fmt::format("the interface '{}' {}", name, why));
  };

  if (name.size() >= IFNAMSIZ || !ask(SIOCGIFFLAGS)) {
    throw refuse(
        fmt::format("does not exist; choose one of: {}", fmt::join(interface_names(), ", ")));
  }
  if ((request.ifr_flags & IFF_LOOPBACK) != 0) {
    throw refuse("is a loopback; use the memif wire within one host");
  }
  if ((request.ifr_flags & IFF_UP) == 0) throw refuse("is down; bring it up with 'ip link set'");
  if (!ask(SIOCGIFADDR)) throw refuse("has no IPv4 address; give it one with 'ip address add'");
  Interface interface { name, address_in(request.ifr_addr) };
  if (ask(SIOCGIFNETMASK)) interface.netmask = address_in(request.ifr_netmask);
  if (ask(SIOCGIFINDEX)) interface.index = request.ifr_ifindex;
  if (ask(SIOCGIFMTU)) interface.mtu = request.ifr_mtu;
  if (interface.mtu < least_mtu) throw refuse("has an MTU under 576; raise it with 'ip link set'");
  ethtool_channels channels{};
  channels.cmd = ETHTOOL_GCHANNELS;
  request.ifr_data = reinterpret_cast<char*>(&channels);
  if (ask(SIOCETHTOOL)) interface.queues = std::max(channels.combined_count, 1U);
  return interface;
}

// The longest prefix wins, and then the least metric. The table's numbers are in network order.
std::optional<in_addr_t> Interface::next_hop(in_addr_t peer) const {
  if (((peer ^ address) & netmask) == 0) return peer;
  std::optional<in_addr_t> hop;
  std::pair<int, long> best;
  std::ifstream table("/proc/thread-self/net/route");
  for (std::string line; std::getline(table, line);) {
    std::string device;
    std::string unused;
    in_addr_t destination = 0;
    in_addr_t gateway = 0;
    in_addr_t mask = 0;
    long metric = 0;
    std::istringstream row(line);
    row >> device >> std::hex >> destination >> gateway >> unused >> unused >> unused >> std::dec >>
        metric >> std::hex >> mask;
    const std::pair merit(std::popcount(mask), -metric);
    if (row && device == name && (peer & mask) == destination && (!hop || merit > best)) {
      hop = gateway != 0 ? gateway : peer;
      best = merit;
    }
  }
  return hop;
}

}  // namespace oriel::drivers::inet
