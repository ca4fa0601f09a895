// Taking a PCI device, and setting it up in a way that real NICs' drivers all accept.
#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include <mutex>
#include <optional>
#include <oriel/error.hpp>

#include "drivers/dpdk/port.hpp"
#include "pools/eal.hpp"
#include "pools/headroom.hpp"

namespace oriel::drivers::dpdk {
namespace {

// Drivers name their ports as they like. A device's first port is its own, and any others stand
// for its virtual functions.
std::optional<std::uint16_t> port_at(const std::string& address) {
  for (std::uint16_t id = 0; id < RTE_MAX_ETHPORTS; ++id) {
    if (rte_eth_dev_is_valid_port(id) == 0) continue;
    rte_eth_dev_info info{};
    if (rte_eth_dev_info_get(id, &info) == 0 && address == rte_dev_name(info.device)) return id;
  }
  return std::nullopt;
}

std::uint16_t choose_mtu(const NicSetup& nic, const rte_eth_dev_info& info) {
  // Drivers that give no largest MTU give a largest frame.
  const std::size_t most = std::min<std::size_t>(
      info.max_mtu, info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
  if (nic.mtu > most) {
    throw Error(Errc::bad_option,
                fmt::format("the NIC at {} takes an MTU of at most {}, not {}; lower ',mtu='",
                            nic.address, most, nic.mtu));
  }
  return static_cast<std::uint16_t>(nic.mtu != 0 ? nic.mtu
                                                 : std::min<std::size_t>(most, RTE_ETHER_MTU));
}

bool is_ena(const rte_eth_dev_info& info) {
  return std::string_view(info.driver_name) == "net_ena";
}

// No checksum is offloaded on the way out. Drivers disagree on what the field must hold first, the
// IP checksum takes two additions, and the payload has a CRC. Nor is fast freeing asked for: it
// needs frames of one pool and with one reference.
//
// The link is polled. Its interrupt does not always come, and virtio's handler for it may take an
// mbuf, while only the engine's holder may touch the pool. ena learns of its link in no other way.
rte_eth_conf configuration_for(const NicSetup& nic, const rte_eth_dev_info& info) {
  rte_eth_conf config{};
  config.rxmode.mtu = choose_mtu(nic, info);
  config.rxmode.offloads = info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM;
  config.txmode.offloads = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  config.intr_conf.lsc = is_ena(info) && (*info.dev_flags & RTE_ETH_DEV_INTR_LSC) != 0 ? 1 : 0;
  return config;
}

}  // namespace

Port::Port(const NicSetup& nic, const ReceivePools& pools) {
  try {
    const std::lock_guard lock(pools::control_plane());
    pools::require_headroom("DPDK");  // its interrupt thread needs a new descriptor, or aborts
    pools::take_eal_log();
    attach(nic.address);
    start_nic(nic, pools);
  } catch (...) {
    close();
    throw;
  }
}

// An EAL that the program started may have probed the device already.
void Port::attach(const std::string& address) {
  if (!port_at(address)) rte_eal_hotplug_add("pci", address.c_str(), "");
  const auto found = port_at(address);
  rte_eth_dev_info info{};
  if (!found || rte_eth_dev_info_get(*found, &info) != 0) {
    throw Error(Errc::wire_unavailable,
                fmt::format("DPDK could not take the NIC at {}; see that no other program has it, "
                            "and that DPDK's driver for it is installed, with any firmware. {}",
                            address, pools::take_eal_log()));
  }
  if (info.nb_rx_queues != 0) {
    throw Error(
        Errc::wire_unavailable,
        fmt::format("this program has set up the NIC at {} itself; give Oriel another", address));
  }
  id_ = *found;
  device_ = info.device;
}

void Port::start_nic(const NicSetup& nic, const ReceivePools& pools) {
  const auto check = [&](int result, std::string_view step) {
    if (result == 0) return;
    throw Error(Errc::wire_unavailable,
                fmt::format("DPDK could not {} the NIC at {}: {}. {}", step, nic.address,
                            rte_strerror(std::abs(result)), pools::take_eal_log()));
  };
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(id_, &info), "query");
  const rte_eth_conf config = configuration_for(nic, info);
  sends_chains_ = (config.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0;
  knows_link_ = !is_ena(info) || config.intr_conf.lsc != 0;
  choose_queues(info, pools);
  check(rte_eth_dev_configure(id_, queues_, queues_, &config), "configure");

  std::uint16_t receiving = ring_size;
  std::uint16_t sending = ring_size;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receiving, &sending), "size the queues of");
  // Drivers refill all or nothing, so a refill must fit in the pool's reserve.
  rte_eth_rxconf queue = info.default_rxconf;
  queue.rx_free_thresh = 32;
  const auto socket = static_cast<unsigned>(nic.numa_node);
  for (std::uint16_t index = 0; index < queues_; ++index) {
    check(rte_eth_rx_queue_setup(id_, index, receiving, socket, &queue, pools[index]),
          "make a receive queue on");
    check(rte_eth_tx_queue_setup(id_, index, sending, socket, nullptr), "make a transmit queue on");
  }

  // ena tells its device the MTU only here.
  const int result = rte_eth_dev_set_mtu(id_, static_cast<std::uint16_t>(config.rxmode.mtu));
  check(result == -ENOTSUP ? 0 : result, "set the MTU of");
  check(rte_eth_dev_start(id_), "start");
}

}  // namespace oriel::drivers::dpdk
