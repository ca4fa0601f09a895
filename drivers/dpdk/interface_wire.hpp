// The af_xdp and af_packet wires: DPDK on a kernel interface, using its address.
#pragma once

#include <memory>
#include <string>

#include "drivers/settings.hpp"
#include "drivers/wire.hpp"

namespace oriel::drivers::dpdk {

enum class SocketKind { af_xdp, af_packet };

std::unique_ptr<Wire> make_interface_wire(SocketKind kind, const std::string& interface,
                                          const Settings& settings);

}  // namespace oriel::drivers::dpdk
