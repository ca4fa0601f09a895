// What the kernel knows about a PCI network device, and what keeps DPDK from driving it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "drivers/survey/machine.hpp"

namespace oriel::drivers::survey {

struct Nic {
  /// How DPDK reaches the device.
  enum class Access {
    none,        ///< It is the kernel's, or nobody's.
    iommu,       ///< Through vfio-pci, with any memory mapped at any address.
    physical,    ///< With no IOMMU, and so by the physical addresses of hugepages.
    bifurcated,  ///< Through the kernel's own driver, which stays bound.
  };

  std::string address;  ///< Such as 0000:3b:00.0.
  std::string driver;   ///< The kernel's; empty if none is bound.
  Access access = Access::none;
  int numa_node = -1;
  std::vector<std::string> interfaces;  ///< The kernel's, in this network namespace.
  std::size_t kernel_mtu = 0;           ///< Of the first of those.

  /// Nothing unless there is an Ethernet controller at `address`.
  static std::optional<Nic> find(const Machine& machine, const std::string& address);
  static std::vector<Nic> all(const Machine& machine);
};

/// An upper bound on a rank's pool with the default options.
std::size_t usual_pool_bytes(const Nic& nic);
/// What one rank with a pool of `pool_bytes` lacks to use `nic`.
Obstacles obstacles_to(const Nic& nic, const Machine& machine, std::size_t pool_bytes);

}  // namespace oriel::drivers::survey
