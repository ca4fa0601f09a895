// Starts an af_xdp port behind Oriel's own XDP program, which leaves all else to the kernel.
#pragma once

#include <memory>
#include <string>

#include "base/descriptor.hpp"
#include "drivers/dpdk/port.hpp"
#include "drivers/inet/interface.hpp"

namespace oriel::drivers::dpdk {

/// Every call may throw `wire_unavailable`.
class XdpFilter {
 public:
  /// Claims the interface against other ranks. `interface` must outlive it.
  explicit XdpFilter(const inet::Interface& interface);

  /// The program is attached until the port or the process ends, however that happens.
  std::unique_ptr<Port> start(const std::string& arguments, const ReceivePools& pools);
  /// Redirects a UDP port's frames to the AF_XDP sockets until the result is destroyed. Any thread
  /// may call it, after `start`.
  [[nodiscard]] std::shared_ptr<void> admit(rte_be16_t port) const;

 private:
  [[maybe_unused]] const inet::Interface& interface_;  // in a build without XDP
  base::Descriptor claim_;
  base::Descriptor leftover_;  // an earlier user's program, until `start` has replaced it
  base::Descriptor ports_;
  std::shared_ptr<void> sockets_;  // keeps DPDK's from forked children
};

}  // namespace oriel::drivers::dpdk
