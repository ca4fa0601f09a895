#include "drivers/inet/arp_table.hpp"

#include <net/if_arp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <bit>
#include <cstring>

namespace oriel::drivers::inet {

ArpTable::ArpTable(std::string interface)
    : interface_(std::move(interface)),
      socket_(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_BINDTODEVICE, interface_.data(),
               static_cast<socklen_t>(interface_.size()));
}

// Sending an empty datagram to the discard port triggers ARP.
void ArpTable::ask(rte_be32_t ip) const noexcept {
  const auto to = std::bit_cast<sockaddr>(sockaddr_in{AF_INET, RTE_BE16(9), {ip}, {}});
  ::sendto(socket_.get(), "", 0, MSG_DONTROUTE, &to, sizeof to);
}

std::optional<rte_ether_addr> ArpTable::find(rte_be32_t ip) const noexcept {
  arpreq entry{};
  entry.arp_pa = std::bit_cast<sockaddr>(sockaddr_in{AF_INET, 0, {ip}, {}});
  interface_.copy(entry.arp_dev, sizeof entry.arp_dev - 1);
  if (::ioctl(socket_.get(), SIOCGARP, &entry) != 0 || (entry.arp_flags & ATF_COM) == 0) {
    return std::nullopt;
  }
  rte_ether_addr mac{};
  std::memcpy(&mac, entry.arp_ha.sa_data, sizeof mac);
  return mac;
}

}  // namespace oriel::drivers::inet
