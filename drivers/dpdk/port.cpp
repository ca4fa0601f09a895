#include "drivers/dpdk/port.hpp"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_flow.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <oriel/error.hpp>

#include "base/scope_exit.hpp"
#include "drivers/dpdk/capture.hpp"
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

std::uint16_t count_queues(const rte_eth_dev_info& info, const ReceivePools& pools) noexcept {
  return std::min(
      {static_cast<std::uint16_t>(pools.size()), info.max_rx_queues, info.max_tx_queues});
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

// No transmit checksum is offloaded: drivers disagree on the field's initial value, the IP checksum
// takes two additions, and the payload has a CRC. MBUF_FAST_FREE is off too, since it needs all
// frames to come from one pool and have one reference.
//
// The link state is polled. Its interrupt is unreliable, and virtio's handler may allocate an mbuf,
// while only the thread with the engine's lock may use the pool. ena is the exception, since it
// learns of its link in no other way.
rte_eth_conf configuration_for(const NicSetup& nic, const rte_eth_dev_info& info) {
  rte_eth_conf config{};
  config.rxmode.mtu = choose_mtu(nic, info);
  config.rxmode.offloads = info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM;
  config.txmode.offloads = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  config.intr_conf.lsc = is_ena(info) && (*info.dev_flags & RTE_ETH_DEV_INTR_LSC) != 0 ? 1 : 0;
  return config;
}

// A driver opens its queues' sockets in order, so their numbers ascend. If the count is wrong, the
// device has none, or the program has opened such a socket meanwhile.
std::vector<QueueWakeup> wakeups_of_new_sockets(const std::vector<int>& before,
                                                std::size_t queues) {
  std::vector<QueueWakeup> wakeups;
  for (const int socket : list_link_sockets()) {
    if (!std::ranges::binary_search(before, socket)) wakeups.emplace_back(socket);
  }
  return wakeups.size() == queues ? wakeups : std::vector<QueueWakeup>(queues);
}

}  // namespace

Port::Port(std::string_view driver, const std::string& arguments, const ReceivePools& pools) {
  static std::atomic<unsigned> ports_made;
  const std::string name = fmt::format("{}_oriel{}", driver, ports_made++);
  const std::lock_guard lock(pools::control_plane());
  pools::require_headroom("DPDK");  // its interrupt thread needs a new descriptor, or aborts
  pools::take_eal_log();
  const std::vector<int> other_sockets = list_link_sockets();
  int result = rte_eal_hotplug_add("vdev", name.c_str(), arguments.c_str());
  if (result == 0) result = rte_eth_dev_get_port_by_name(name.c_str(), &id_);
  if (result == 0) result = start_virtual(pools);
  const base::ScopeExit close_unless_whole{[this] {
    if (wakeups_.empty()) close_locked();
  }};
  if (result == 0) {
    wakeups_ = wakeups_of_new_sockets(other_sockets, queues_);
    return;
  }
  const std::string log = pools::take_eal_log();
  throw Error(Errc::wire_unavailable,
              fmt::format("DPDK could not start {} ({}). {}", driver, arguments, log));
}

std::size_t Port::transmit(std::uint16_t queue, std::span<rte_mbuf*> mbufs) noexcept {
  const auto may_be_refused = [](const rte_mbuf* mbuf) {
    return mbuf->pkt_len > RTE_ETHER_HDR_LEN + inet::least_mtu;
  };
  std::size_t taken = 0;
  if (ringless_socket_ && std::ranges::any_of(mbufs, may_be_refused)) {
    taken = ringless_socket_->send(mbufs);
    if (capture_) capture_->write(Direction::out, mbufs.first(taken));
    for (rte_mbuf* sent : mbufs.first(taken)) rte_pktmbuf_free(sent);
    if (taken == mbufs.size()) return taken;
  }
  return taken + rte_eth_tx_burst(id_, queue, mbufs.data() + taken,
                                  static_cast<std::uint16_t>(mbufs.size() - taken));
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
  queues_ = count_queues(info, pools);
  if (result == 0) result = rte_eth_dev_configure(id_, queues_, queues_, &config);
  for (std::uint16_t queue = 0; queue < queues_ && result == 0; ++queue) {
    result = rte_eth_rx_queue_setup(id_, queue, ring_size, socket, nullptr, pools[queue]);
    if (result == 0) result = rte_eth_tx_queue_setup(id_, queue, ring_size, socket, nullptr);
  }
  return result == 0 ? rte_eth_dev_start(id_) : result;
}

Port::Port(const NicSetup& nic, const ReceivePools& pools) {
  try {
    const std::lock_guard lock(pools::control_plane());
    pools::require_headroom("DPDK");  // its interrupt thread needs a new descriptor, or aborts
    pools::take_eal_log();
    attach(nic.address);
    if (nic.uses_interrupts && start_with_interrupts(nic, pools)) return;
    start_nic(nic, pools, false);
    wakeups_.resize(queues_);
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

// No call tells whether a device has receive interrupts, so this tries. A failed start can leave a
// driver in any state, so the device is then probed anew.
bool Port::start_with_interrupts(const NicSetup& nic, const ReceivePools& pools) {
  try {
    start_nic(nic, pools, true);
    if (has_queue_vectors(nic.address)) {
      for (std::uint16_t queue = 0; queue < queues_; ++queue) wakeups_.emplace_back(id_, queue);
      return true;
    }
  } catch (const Error& error) {
    if (error.code() != Errc::wire_unavailable) throw;
  }
  close_locked();
  pools::take_eal_log();
  attach(nic.address);
  return false;
}

void Port::start_nic(const NicSetup& nic, const ReceivePools& pools, bool with_interrupts) {
  const auto check = [&](int result, std::string_view step) {
    if (result == 0) return;
    throw Error(Errc::wire_unavailable,
                fmt::format("DPDK could not {} the NIC at {}: {}. {}", step, nic.address,
                            rte_strerror(std::abs(result)), pools::take_eal_log()));
  };
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(id_, &info), "query");
  rte_eth_conf config = configuration_for(nic, info);
  config.intr_conf.rxq = with_interrupts ? 1 : 0;
  sends_chains_ = (config.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0;
  knows_link_ = !is_ena(info) || config.intr_conf.lsc != 0;
  queues_ = count_queues(info, pools);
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

  // With receive interrupts, virtio installs its handler for the link too, which must not run: see
  // `configuration_for`. Only a stop removes it, and a start then leaves it out if the device seems
  // to have no such interrupt.
  if (with_interrupts && std::string_view(info.driver_name) == "net_virtio") {
    check(rte_eth_dev_stop(id_), "stop");
    *const_cast<std::uint32_t*>(info.dev_flags) &= ~std::uint32_t{RTE_ETH_DEV_INTR_LSC};
    check(rte_eth_dev_start(id_), "start");
  }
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

CaptureFile* Port::capture_file() const noexcept { return capture_ ? &capture_->file() : nullptr; }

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
  const std::lock_guard lock(pools::control_plane());
  close_locked();
}

void Port::close_locked() noexcept {
  if (device_ == nullptr) return;
  rte_eth_dev_stop(id_);
  rte_eth_dev_close(id_);
  rte_dev_remove(std::exchange(device_, nullptr));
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
