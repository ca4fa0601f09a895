// The pci wire: DPDK owning a NIC, with an IPv4 address of its own.
#pragma once

#include <memory>

#include "drivers/dpdk/pci_options.hpp"
#include "drivers/wire.hpp"

namespace oriel::drivers::dpdk {

std::unique_ptr<Wire> make_pci_wire(PciOptions options);

}  // namespace oriel::drivers::dpdk
