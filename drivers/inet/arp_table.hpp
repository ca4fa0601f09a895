// The kernel's ARP table for one interface, for a port that does not see ARP replies.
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

  /// Makes the kernel resolve or refresh the address, asynchronously.
  void ask(rte_be32_t ip) const noexcept;
  [[nodiscard]] std::optional<rte_ether_addr> find(rte_be32_t ip) const noexcept;

 private:
  std::string interface_;
  base::Descriptor socket_;
};

}  // namespace oriel::drivers::inet
