// Makes each kind of DPDK wire. These check the options, and open no port yet.
#pragma once

#include <memory>
#include <string>

#include "drivers/dpdk/pci_options.hpp"
#include "drivers/settings.hpp"
#include "drivers/wire.hpp"

namespace oriel::drivers::dpdk {

enum class SocketKind { af_xdp, af_packet };

std::unique_ptr<Wire> make_interface_wire(SocketKind kind, const std::string& interface,
                                          const Settings& settings);
std::unique_ptr<Wire> make_memif_wire(const Settings& settings, int job_size);
std::unique_ptr<Wire> make_pci_wire(PciOptions options);

}  // namespace oriel::drivers::dpdk
