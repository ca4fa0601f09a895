// The pci wire: DPDK owning a NIC, with an IPv4 address of its own.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <thread>

#include "drivers/dpdk/ethernet_wire.hpp"
#include "drivers/dpdk/port_dma.hpp"
#include "drivers/dpdk/wire_factories.hpp"
#include "drivers/fork.hpp"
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

// Locks the device against other ranks. VFIO alone would give only EBUSY, and mlx5 and UIO would
// let two ranks use it at once.
base::Descriptor claim(const std::string& address) {
  const std::string path = "/sys/bus/pci/devices/" + address;
  base::Descriptor directory =
      close_on_fork([&path] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); });
  if (::flock(directory.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(Errc::wire_unavailable,
                fmt::format("another rank has the NIC at {}; give each rank on a host its own "
                            "device or virtual function",
                            address));
  }
  return directory;
}

class PciWire final : public EthernetWire {
 public:
  explicit PciWire(PciOptions options)
      : options_(std::move(options)), nic_(Nic::find(survey::Machine(), options_.address)) {
    self_ = options_.self;
  }
  ~PciWire() override {
    if (port_ != nullptr) port_->stop();  // before its memory is unmapped
    pinned_.reset();
    driver_.reset();
  }

  // Sent frames stay in their ring until the driver needs the room, and ice keeps two more bursts.
  [[nodiscard]] pools::PoolSizes pool_sizes(std::size_t frames) const override {
    return {.frames = frames,
            .frame_capacity = buffer_size(),
            .held_by_ports = 2 * (Port::ring_size + burst_size),
            .prepare_nic = [this](std::size_t pool_bytes) { return prepare(pool_bytes); }};
  }

  std::unique_ptr<Port> start(const ReceivePools& pools) override {
    claim_ = claim(options_.address);
    std::unique_ptr<Port> port;
    device_files_ = close_devices_on_fork([&] {
      port = std::make_unique<Port>(
          NicSetup{options_.address, nic().numa_node, port_mtu(), options_.uses_interrupts}, pools);
    });
    port->capture(options_.capture);
    await_link(*port);
    return port;
  }

  [[nodiscard]] EthdevConfig config_for(const Port& port) const override {
    const std::size_t most = options_.mtu != 0 ? options_.mtu : PciOptions::largest_mtu;
    return {.self = self_,
            .mtu = std::min(most, port.mtu()),
            .receive_frames = nic_window,
            .link_timeout = options_.link_timeout,
            .yields_to_congestion = options_.yields_to_congestion,
            .reaches_other_hosts = true,
            .encrypts = options_.encrypts};
  }

  [[nodiscard]] rte_be32_t next_hop(std::string_view who,
                                    const inet::UdpAddress& peer) const override {
    if (peer.ip == self_.ip) {
      throw unreachable(who, peer, "as this rank is; give each rank its own ',ip='");
    }
    if (options_.is_in_subnet(peer.ip)) return peer.ip;
    if (options_.gateway) return *options_.gateway;
    throw unreachable(who, peer, "outside this rank's subnet; give the wire a ',gateway='");
  }

  [[nodiscard]] bool has_kernel() const noexcept override { return false; }

  std::shared_ptr<void> pin(MutableBytes memory) override {
    return pinned_ ? pinned_->pin(memory) : nullptr;
  }

 private:
  // Physical addresses are known only for DPDK's own hugepages.
  PinnedMemory* pin_through(Port& port) override {
    port_ = &port;
    if (rte_eal_iova_mode() != RTE_IOVA_VA || !port.sends_chains()) return nullptr;
    return &pinned_.emplace(dma_.emplace(port));
  }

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

  // DPDK can start only once in a process, so every prerequisite is checked first.
  [[nodiscard]] int prepare(std::size_t pool_bytes) const {
    // A running EAL already holds this much of the hugepages that the estimate includes.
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

  PciOptions options_;
  std::optional<Nic> nic_;
  base::Descriptor claim_;
  std::shared_ptr<void> device_files_;  // keeps them from forked children
  Port* port_ = nullptr;
  std::optional<PortDma> dma_;
  std::optional<DmaMap> pinned_;
};

}  // namespace

std::unique_ptr<Wire> make_pci_wire(PciOptions options) {
  return std::make_unique<PciWire>(std::move(options));
}

}  // namespace oriel::drivers::dpdk
