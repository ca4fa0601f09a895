#include "drivers/dpdk/port.hpp"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_flow.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <oriel/error.hpp>

#include "drivers/dpdk/capture.hpp"
#include "pools/eal.hpp"
#include "pools/headroom.hpp"

namespace oriel::drivers::dpdk {

Port::Port(std::string_view driver, const std::string& arguments, const ReceivePools& pools) {
  static std::atomic<unsigned> ports_made;
  const std::string name = fmt::format("{}_oriel{}", driver, ports_made++);
  std::unique_lock lock(pools::control_plane());
  pools::require_headroom("DPDK");  // its interrupt thread needs a new descriptor, or aborts
  pools::take_eal_log();
  int result = rte_eal_hotplug_add("vdev", name.c_str(), arguments.c_str());
  if (result == 0) result = rte_eth_dev_get_port_by_name(name.c_str(), &id_);
  if (result == 0) result = start_virtual(pools);
  if (result == 0) return;

  const std::string log = pools::take_eal_log();
  lock.unlock();
  close();
  throw Error(Errc::wire_unavailable,
              fmt::format("DPDK could not start {} ({}). {}", driver, arguments, log));
}

int Port::start_virtual(const ReceivePools& pools) noexcept {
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
  choose_queues(info, pools);
  if (result == 0) result = rte_eth_dev_configure(id_, queues_, queues_, &config);
  for (std::uint16_t queue = 0; queue < queues_ && result == 0; ++queue) {
    result = rte_eth_rx_queue_setup(id_, queue, ring_size, socket, nullptr, pools[queue]);
    if (result == 0) result = rte_eth_tx_queue_setup(id_, queue, ring_size, socket, nullptr);
  }
  return result == 0 ? rte_eth_dev_start(id_) : result;
}

void Port::choose_queues(const rte_eth_dev_info& info, const ReceivePools& pools) noexcept {
  queues_ =
      std::min({static_cast<std::uint16_t>(pools.size()), info.max_rx_queues, info.max_tx_queues});
}

std::shared_ptr<void> Port::steer(rte_be32_t ip, rte_be16_t port, std::uint16_t queue) const {
  rte_flow_item_ipv4 network{};
  rte_flow_item_ipv4 network_mask{};
  network.hdr.dst_addr = ip;
  network_mask.hdr.dst_addr = RTE_BE32(0xffff'ffff);
  const rte_flow_item_udp udp{{0, port, 0, 0}};
  const rte_flow_item_udp udp_mask{{0, RTE_BE16(0xffff), 0, 0}};
  const std::array<rte_flow_item, 4> pattern{
      {{RTE_FLOW_ITEM_TYPE_ETH, nullptr, nullptr, nullptr},
       {RTE_FLOW_ITEM_TYPE_IPV4, &network, nullptr, &network_mask},
       {RTE_FLOW_ITEM_TYPE_UDP, &udp, nullptr, &udp_mask},
       {RTE_FLOW_ITEM_TYPE_END, nullptr, nullptr, nullptr}}};
  const rte_flow_action_queue target{queue};
  const std::array<rte_flow_action, 2> actions{
      {{RTE_FLOW_ACTION_TYPE_QUEUE, &target}, {RTE_FLOW_ACTION_TYPE_END, nullptr}}};
  rte_flow_attr attributes{};
  attributes.ingress = 1;
  rte_flow_error error{};
  const std::lock_guard lock(pools::control_plane());
  rte_flow* rule = queues_ > 1
                       ? rte_flow_create(id_, &attributes, pattern.data(), actions.data(), &error)
                       : nullptr;
  if (rule == nullptr) return nullptr;
  return {rule, [id = id_](rte_flow* done) {
            rte_flow_error ignored{};
            const std::lock_guard again(pools::control_plane());
            rte_flow_destroy(id, done, &ignored);
          }};
}

void Port::capture(std::string_view directory) {
  if (!directory.empty())
    capture_ = std::make_shared<Capture>(std::string(directory), id_, queues_);
}

Port::~Port() {
  capture_.reset();
  attachment_ = base::Descriptor();
  close();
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
