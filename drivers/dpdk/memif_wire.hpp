// The memif wire: one DPDK port to each other rank on this host.
#pragma once

#include <memory>

#include "drivers/settings.hpp"
#include "drivers/wire.hpp"

namespace oriel::drivers::dpdk {

std::unique_ptr<Wire> make_memif_wire(const Settings& settings, int job_size);

}  // namespace oriel::drivers::dpdk
