// The kernel's MAC addresses for one interface, for a port that ARP does not reach.
#pragma once

#include <rte_ether.h>

#include <optional>
#include <string>

#include "base/descriptor.hpp"

namespace oriel::drivers::inet {

/// Each call is one system call, which does not wait for the network. Any thread may make it.
class ArpTable {
 public:
  explicit ArpTable(std::string interface);

  /// Has the kernel find or check the address, in its own time.
  void ask(rte_be32_t ip) const noexcept;
  [[nodiscard]] std::optional<rte_ether_addr> find(rte_be32_t ip) const noexcept;

 private:
  std::string interface_;
  base::Descriptor socket_;
};

}  // namespace oriel::drivers::inet
