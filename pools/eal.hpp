// Starts DPDK's environment inside the process, without disturbing the program.
#pragma once

#include <rte_eal.h>

#include <mutex>
#include <string>

namespace oriel::pools {

/// Starts the EAL once, or adopts the one that the program started. It needs neither root nor
/// hugepages, and lives until the process ends. Throws `wire_unavailable`.
void start_eal();

/// The same for a PCI device, which needs the EAL's heap on hugepages and the IOVA mode `mode`.
/// Also throws if the EAL is already running without those.
void start_eal_for_nic(rte_iova_mode mode);

/// Held while a port or a mempool is made or freed. DPDK's control plane is not thread-safe, a
/// process may have several nodes, and ThreadSanitizer cannot see the lock on DPDK's heap.
std::mutex& control_plane() noexcept;

/// What the embedded EAL and its drivers have logged since the last call, on one line. Their log is
/// captured and never printed, so that it can go into an error's message.
std::string take_eal_log();

}  // namespace oriel::pools
