#include "drivers/dpdk/queue_wakeup.hpp"

#include <fmt/core.h>
#include <rte_ethdev.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <fstream>

#include "base/directory.hpp"

namespace oriel::drivers::dpdk {
namespace {

int socket_option(int socket, int name) noexcept {
  int value = 0;
  socklen_t size = sizeof value;
  ::getsockopt(socket, SOL_SOCKET, name, &value, &size);
  return value;
}

}  // namespace

QueueWakeup::QueueWakeup(std::uint16_t port, std::uint16_t queue) noexcept
    : descriptor_(rte_eth_dev_rx_intr_ctl_q_get_fd(port, queue)),
      port_(port),
      queue_(queue),
      is_interrupt_(true) {}

// When its link goes down, a socket stays ready until someone reads its error, which DPDK never
// does. A sleeper would then arm it in a tight loop, so a read now and then is enough.
void QueueWakeup::arm() noexcept {
  constexpr unsigned arms_per_read = 64;
  if (descriptor_ < 0) return;
  if (is_interrupt_) {
    eventfd_t interrupts = 0;
    ::eventfd_read(descriptor_, &interrupts);
    is_interrupt_enabled_ = rte_eth_dev_rx_intr_enable(port_, queue_) == 0;
  } else if (++arms_ % arms_per_read == 0) {
    socket_option(descriptor_, SO_ERROR);
  }
}

void QueueWakeup::disable_interrupt() noexcept {
  is_interrupt_enabled_ = false;
  rte_eth_dev_rx_intr_disable(port_, queue_);
}

std::vector<int> list_link_sockets() {
  std::vector<int> sockets;
  base::for_each_entry("/proc/self/fd", [&sockets](std::string_view entry) {
    const int number = std::stoi(std::string(entry));
    const int domain = socket_option(number, SO_DOMAIN);
    if (domain == AF_PACKET || domain == AF_XDP) sockets.push_back(number);
  });
  std::ranges::sort(sockets);
  return sockets;
}

// The first vector is for changes of the link.
bool has_queue_vectors(const std::string& address) {
  const std::string directory = fmt::format("/sys/bus/pci/devices/{}/msi_irqs", address);
  int vectors = 0;
  base::for_each_entry(directory.c_str(), [&](std::string_view entry) {
    std::string kind;
    std::ifstream(fmt::format("{}/{}", directory, entry)) >> kind;
    vectors += kind == "msix" ? 1 : 0;
  });
  return vectors > 1;
}

}  // namespace oriel::drivers::dpdk
