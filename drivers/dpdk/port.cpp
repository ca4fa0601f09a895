#include "drivers/dpdk/port.hpp"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_ethdev.h>

#include <atomic>
#include <mutex>
#include <oriel/error.hpp>

#include "pools/eal.hpp"

namespace oriel::drivers::dpdk {

Port::Port(std::string_view driver, const std::string& arguments, rte_mempool* receive_pool) {
  static std::atomic<unsigned> ports_made;
  const std::string name = fmt::format("{}_oriel{}", driver, ports_made++);
  std::unique_lock lock(pools::control_plane());
  pools::take_eal_log();
  int result = rte_eal_hotplug_add("vdev", name.c_str(), arguments.c_str());
  if (result == 0) result = rte_eth_dev_get_port_by_name(name.c_str(), &id_);
  if (result == 0) result = start_virtual(receive_pool);
  if (result == 0) return;

  const std::string log = pools::take_eal_log();
  lock.unlock();
  close();
  throw Error(Errc::wire_unavailable,
              fmt::format("DPDK could not start {} ({}). {}", driver, arguments, log));
}

int Port::start_virtual(rte_mempool* receive_pool) noexcept {
  rte_eth_dev_info info{};
  int result = rte_eth_dev_info_get(id_, &info);
  device_ = info.device;
  rte_eth_conf config{};
  config.txmode.offloads =
      info.tx_offload_capa & (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |
                              RTE_ETH_TX_OFFLOAD_MULTI_SEGS);
  config.rxmode.offloads = info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM;
  offloads_ = {(config.txmode.offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM) != 0,
               (config.txmode.offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0};
  const auto socket = static_cast<unsigned>(SOCKET_ID_ANY);
  if (result == 0) result = rte_eth_dev_configure(id_, 1, 1, &config);
  if (result == 0)
    result = rte_eth_rx_queue_setup(id_, 0, ring_size, socket, nullptr, receive_pool);
  if (result == 0) result = rte_eth_tx_queue_setup(id_, 0, ring_size, socket, nullptr);
  return result == 0 ? rte_eth_dev_start(id_) : result;
}

void Port::stop() noexcept {
  const std::lock_guard lock(pools::control_plane());
  rte_eth_dev_stop(id_);
}

void Port::close() noexcept {
  if (device_ == nullptr) return;
  const std::lock_guard lock(pools::control_plane());
  rte_eth_dev_stop(id_);
  rte_eth_dev_close(id_);
  rte_dev_remove(device_);
}

std::size_t Port::mtu() const noexcept {
  std::uint16_t mtu = 0;
  rte_eth_dev_get_mtu(id_, &mtu);
  return mtu;
}

rte_ether_addr Port::mac() const noexcept {
  rte_ether_addr mac{};
  rte_eth_macaddr_get(id_, &mac);
  return mac;
}

bool Port::link_up() const noexcept {
  if (!knows_link_) return true;
  rte_eth_link link{};
  return rte_eth_link_get_nowait(id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

}  // namespace oriel::drivers::dpdk
