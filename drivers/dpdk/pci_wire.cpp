#include "drivers/dpdk/pci_wire.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <thread>

#include "drivers/dpdk/ethdev_driver.hpp"
#include "drivers/dpdk/port_dma.hpp"
#include "drivers/dpdk/udp_address.hpp"
#include "drivers/survey/nic.hpp"
#include "pools/eal.hpp"

namespace oriel::drivers::dpdk {
namespace {

using survey::Nic;

// Half of the smallest rings in use, which are virtio's.
constexpr std::size_t nic_window = 128;

Error no_such_nic(const std::string& address) {
  std::vector<std::string> others;
  for (const Nic& nic : Nic::all(survey::Machine())) others.push_back(nic.address);
  return {Errc::wire_unavailable,
          fmt::format("there is no Ethernet device at {}; {}", address,
                      others.empty() ? "this machine has none on PCI, so see 'oriel doctor'"
                                     : fmt::format("choose one of: {}", fmt::join(others, ", ")))};
}

Error unusable(const Nic& nic, const survey::Obstacles& obstacles) {
  std::string text = fmt::format("the NIC at {} cannot be used", nic.address);
  for (const auto& [problem, commands] : obstacles) {
    text += "\n  " + problem;
    for (const std::string& command : commands) text += "\n    $ " + command;
  }
  return {Errc::wire_unavailable, text};
}

// VFIO would only say that it is busy, and mlx5 and UIO would let two ranks fight over the device.
pools::Descriptor claim(const std::string& address) {
  const std::string path = "/sys/bus/pci/devices/" + address;
  pools::Descriptor directory(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (::flock(directory.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(Errc::wire_unavailable,
                fmt::format("another rank has the NIC at {}; give each rank on a host its own "
                            "device or virtual function",
                            address));
  }
  return directory;
}

class PciWire final : public Wire {
 public:
  explicit PciWire(PciOptions options)
      : options_(std::move(options)), nic_(Nic::find(survey::Machine(), options_.address)) {}
  PciWire(const PciWire&) = delete;
  PciWire& operator=(const PciWire&) = delete;
  ~PciWire() override {
    if (port_ != nullptr) port_->stop();  // before its memory is unmapped
  }

  // Sent frames stay in their ring until the driver needs the room, and ice keeps two more bursts.
  [[nodiscard]] pools::PoolSizes pool_sizes(std::size_t frames) const override {
    return {.frames = frames,
            .frame_capacity = buffer_size(),
            .held_by_ports = 2 * (Port::ring_size + burst_size),
            .prepare_nic = [this](std::size_t pool_bytes) { return prepare(pool_bytes); }};
  }

  Driver& open(pools::FragmentPool& pool, Counters& counters,
               const Membership& membership) override {
    rank_ = membership.rank;
    claim_ = claim(options_.address);
    auto port = std::make_unique<Port>(NicSetup{options_.address, nic().numa_node, port_mtu()},
                                       pool.receive_pool());
    await_link(*port);
    // Physical addresses are known only for DPDK's own hugepages.
    if (rte_eal_iova_mode() == RTE_IOVA_VA && port->sends_chains()) {
      pinned_.emplace(dma_.emplace(*port));
    }
    const std::size_t most = options_.mtu != 0 ? options_.mtu : PciOptions::largest_mtu;
    driver_.emplace(EthdevConfig{.self = options_.self,
                                 .mtu = std::min(most, port->mtu()),
                                 .receive_frames = nic_window,
                                 .pinned_memory = pinned_ ? &*pinned_ : nullptr,
                                 .link_timeout = options_.link_timeout},
                    pool, counters);
    Port* started = port.get();
    driver_->add_port(std::move(port));
    port_ = started;
    return *driver_;
  }

  [[nodiscard]] std::string address() const override { return udp_address_of(options_.self); }

  std::vector<Route> connect(std::span<const std::string> addresses, Time /*deadline*/) override {
    std::vector<Route> routes(addresses.size());
    for (Rank rank = 0; rank < std::ssize(addresses); ++rank) {
      if (rank != rank_ && !addresses[rank].empty()) routes[rank] = route_to(rank, addresses[rank]);
    }
    return routes;
  }

  std::shared_ptr<void> pin(MutableBytes memory) override {
    return pinned_ ? pinned_->pin(memory) : nullptr;
  }

 private:
  [[nodiscard]] const Nic& nic() const {
    if (!nic_) throw no_such_nic(options_.address);
    return *nic_;
  }

  // A bifurcated port's MTU is that of the kernel's interface, which is not Oriel's to change.
  [[nodiscard]] std::size_t port_mtu() const {
    const bool is_fixed = nic_ && nic_->access == Nic::Access::bifurcated && nic_->kernel_mtu != 0;
    return is_fixed ? nic_->kernel_mtu : options_.mtu;
  }

  // Drivers count the CRC, two VLAN tags or virtio's header as part of a frame, and round a buffer
  // down to as much as a KiB.
  [[nodiscard]] std::size_t buffer_size() const {
    return std::max<std::size_t>(2048, RTE_ALIGN_CEIL(port_mtu() + 64, 1024));
  }

  // DPDK starts only once, so nothing may be amiss by then.
  [[nodiscard]] int prepare(std::size_t pool_bytes) const {
    // Once it runs, it holds these of the hugepages that a rank is reckoned to need.
    const std::size_t held = rte_lcore_count() != 0 ? 4 * survey::mebibyte : 0;
    const survey::Machine machine;
    survey::Obstacles obstacles = obstacles_to(nic(), machine, pool_bytes - held);
    if (options_.mtu > port_mtu()) {
      const std::string& name = nic().interfaces.front();
      obstacles.push_back(
          {fmt::format("{} has an MTU of only {}", name, port_mtu()),
           {machine.as_root(fmt::format("ip link set dev {} mtu {}", survey::shell_quoted(name),
                                        options_.mtu))}});
    }
    if (!obstacles.empty()) throw unusable(nic(), obstacles);
    pools::start_eal_for_nic(nic().access == Nic::Access::physical ? RTE_IOVA_PA : RTE_IOVA_VA);
    return nic().numa_node;
  }

  void await_link(const Port& port) const {
    const Time deadline = Clock::now() + options_.link_timeout;
    while (!port.link_up()) {
      if (Clock::now() >= deadline) {
        throw Error(Errc::wire_unavailable,
                    fmt::format("the link of the NIC at {} is still down after {} ms; check its "
                                "cable and the switch's port, or raise ',link_timeout_ms='",
                                options_.address, options_.link_timeout.count()));
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  Route route_to(Rank rank, const std::string& address) {
    const auto refuse = [&](std::string_view why) {
      return Error(Errc::peer_unreachable,
                   fmt::format("rank {} is at '{}', {}", rank, address, why));
    };
    const Station peer = station_at(rank, address);
    if (peer.ip == options_.self.ip) throw refuse("as this rank is; give each rank its own ',ip='");
    if (options_.is_in_subnet(peer.ip)) return driver_->add_route(0, peer);
    if (!options_.gateway) throw refuse("outside this rank's subnet; give the wire a ',gateway='");
    return driver_->add_route_through(*options_.gateway, 0, peer);
  }

  PciOptions options_;
  std::optional<Nic> nic_;
  Rank rank_ = 0;
  // Each of these needs those above it.
  pools::Descriptor claim_;
  std::optional<EthdevDriver> driver_;
  Port* port_ = nullptr;
  std::optional<PortDma> dma_;
  std::optional<DmaMap> pinned_;
};

}  // namespace

std::unique_ptr<Wire> make_pci_wire(PciOptions options) {
  return std::make_unique<PciWire>(std::move(options));
}

}  // namespace oriel::drivers::dpdk
