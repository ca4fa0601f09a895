#include "drivers/survey/nic.hpp"

#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>

namespace oriel::drivers::survey {
namespace {

// A driver's rings and tables come from hugepages too.
constexpr std::size_t driver_bytes = 32 * mebibyte;

std::string device_path(std::string_view address, std::string_view file = "") {
  return fmt::format("/sys/bus/pci/devices/{}/{}", address, file);
}

Nic::Access access_through(const std::string& driver, const Machine& machine) {
  if (driver == "mlx5_core") return Nic::Access::bifurcated;
  if (driver == "igb_uio" || driver == "uio_pci_generic") return Nic::Access::physical;
  if (driver != "vfio-pci") return Nic::Access::none;
  // With this on, DPDK insists on physical addresses even for a device that has an IOMMU.
  return machine.text("/sys/module/vfio/parameters/enable_unsafe_noiommu_mode") == "Y"
             ? Nic::Access::physical
             : Nic::Access::iommu;
}

// virtio's interface belongs to a child of the PCI device.
std::vector<std::string> interfaces_of(const std::string& address, const Machine& machine) {
  for (const std::string& child : machine.names(device_path(address))) {
    if (child.starts_with("virtio")) return machine.names(device_path(address, child + "/net"));
  }
  return machine.names(device_path(address, "net"));
}

// Whether the kernel routes through the interface, or has a bond, a bridge or a VLAN on it.
bool carries_traffic(const std::string& name, const Machine& machine) {
  const auto routes_ipv4 = [&](const std::string& line) { return line.starts_with(name + '\t'); };
  const auto has_ipv6 = [&](const std::string& line) {
    return line.ends_with(' ' + name) && !line.starts_with("fe80");
  };
  const auto is_upper = [](const std::string& file) { return file.starts_with("upper_"); };
  return std::ranges::any_of(machine.lines("/proc/net/route"), routes_ipv4) ||
         std::ranges::any_of(machine.lines("/proc/net/if_inet6"), has_ipv6) ||
         std::ranges::any_of(machine.names("/sys/class/net/" + name), is_upper);
}

std::string cost_of_binding(const Nic& nic, const Machine& machine) {
  for (const std::string& name : nic.interfaces) {
    const bool is_up = (machine.number("/sys/class/net/" + name + "/flags") & IFF_UP) != 0;
    if (is_up || carries_traffic(name, machine)) {
      return fmt::format("{} is IN USE: binding removes it, and cuts every connection through it",
                         name);
    }
  }
  if (nic.interfaces.empty()) {
    return "binding removes any interface that it has, which may be in use in another namespace";
  }
  return fmt::format("binding removes {}, which is down", fmt::join(nic.interfaces, " and "));
}

Obstacle binding(const Nic& nic, const Machine& machine, const std::string& driver = "vfio-pci") {
  Obstacle obstacle{"it is not bound to " + driver,
                    {machine.as_root("modprobe " + driver),
                     machine.writing(driver, device_path(nic.address, "driver_override"))}};
  if (!nic.driver.empty()) {
    obstacle.problem = fmt::format("it is bound to {}, not to {}; {}", nic.driver, driver,
                                   cost_of_binding(nic, machine));
    obstacle.commands.push_back(
        machine.writing(nic.address, device_path(nic.address, "driver/unbind")));
  }
  obstacle.commands.push_back(machine.writing(nic.address, "/sys/bus/pci/drivers_probe"));
  return obstacle;
}

// VFIO hands out whole groups.
std::optional<Obstacle> check_group(const Nic& nic, const Machine& machine) {
  if (!machine.has(device_path(nic.address, "iommu_group"))) {
    return Obstacle{
        "it is behind no IOMMU: turn that on in the firmware and boot with intel_iommu=on. On a "
        "machine without one, this lets the device reach all memory, if the kernel allows it",
        {machine.as_root("modprobe vfio"),
         machine.writing("1", "/sys/module/vfio/parameters/enable_unsafe_noiommu_mode")}};
  }
  for (const std::string& other : machine.names(device_path(nic.address, "iommu_group/devices"))) {
    const std::string driver = machine.link(device_path(other, "driver"));
    if (other == nic.address || driver.empty() || driver == "vfio-pci" || driver == "pci-stub" ||
        driver == "pcieport") {
      continue;
    }
    return Obstacle{
        fmt::format("it shares an IOMMU group with {}, which {} drives; move it to another slot, "
                    "or unbind that device too if it is not in use",
                    other, driver)};
  }
  return std::nullopt;
}

void check_vfio(const Nic& nic, const Machine& machine, Obstacles& obstacles) {
  obstacles.add(check_group(nic, machine));
  const std::string group = machine.link(device_path(nic.address, "iommu_group"));
  const std::string without_iommu = "/dev/vfio/noiommu-" + group;
  obstacles.add(machine.check_access("/dev/vfio/vfio"));
  obstacles.add(
      machine.check_access(machine.has(without_iommu) ? without_iommu : "/dev/vfio/" + group));
}

// Physical addresses would miss the memory if an IOMMU translated them.
std::optional<Obstacle> check_uio(const Nic& nic, const Machine& machine) {
  if (machine.text(device_path(nic.address, "iommu_group/type")).starts_with("DMA")) {
    return binding(nic, machine);
  }
  if (!machine.check_access(device_path(nic.address, "config"))) return std::nullopt;
  return Obstacle{"UIO's files are root's; run as root, or bind the device to vfio-pci"};
}

// DPDK steers all that comes for the port's MAC address to itself, and away from the kernel.
void check_bifurcated(const Nic& nic, const Machine& machine, Obstacles& obstacles) {
  for (const std::string& name : nic.interfaces) {
    if (!carries_traffic(name, machine)) continue;
    obstacles.push_back({fmt::format(
        "{} is IN USE by the kernel, and DPDK would take its traffic; give Oriel another port or a "
        "virtual function",
        name)});
  }
  const auto nodes = machine.names(device_path(nic.address, "infiniband_verbs"));
  if (nodes.empty()) {
    obstacles.push_back({"it has no verbs device, through which DPDK drives it",
                         {machine.as_root("modprobe -a ib_uverbs mlx5_ib")}});
  } else {
    obstacles.add(machine.check_access("/dev/infiniband/" + nodes.front()));
  }
  obstacles.add(machine.check_capabilities(
      {Capability::net_raw, Capability::net_admin, Capability::sys_rawio}));
}

// Gives how much a rank then pins, which is whole pages.
std::size_t check_hugepages(const Nic& nic, const Machine& machine, std::size_t bytes,
                            Obstacles& obstacles) {
  const std::string on_node = fmt::format("/sys/devices/system/node/node{}", nic.numa_node);
  const bool is_local = machine.has(on_node);
  const auto file = [&](std::size_t page, const char* name) {
    return fmt::format("{}/hugepages/hugepages-{}kB/{}", is_local ? on_node : "/sys/kernel/mm",
                       page >> 10, name);
  };
  const auto pages_of = [&](std::size_t page) { return (bytes + page - 1) / page; };
  constexpr std::size_t small = 2 * mebibyte;
  for (const std::size_t page : {small, 1024 * mebibyte}) {
    const std::size_t free = machine.number(file(page, "free_hugepages"));
    if (free >= pages_of(page)) return pages_of(page) * page;
  }
  const std::size_t free = machine.number(file(small, "free_hugepages"));
  const std::size_t total = machine.number(file(small, "nr_hugepages")) + pages_of(small) - free;
  obstacles.push_back(
      {fmt::format("each rank needs {} free hugepages of 2 MiB{}, and there are {}",
                   pages_of(small), is_local ? fmt::format(" on NUMA node {}", nic.numa_node) : "",
                   free),
       {machine.writing(std::to_string(total), file(small, "nr_hugepages"))}});
  return pages_of(small) * small;
}

}  // namespace

std::optional<Nic> Nic::find(const Machine& machine, const std::string& address) {
  constexpr long long ethernet_controller = 0x0200;
  if (machine.number(device_path(address, "class")) >> 8 != ethernet_controller) {
    return std::nullopt;
  }
  Nic nic;
  nic.address = address;
  nic.driver = machine.link(device_path(address, "driver"));
  nic.access = access_through(nic.driver, machine);
  nic.numa_node = static_cast<int>(machine.number(device_path(address, "numa_node"), -1));
  nic.interfaces = interfaces_of(address, machine);
  if (!nic.interfaces.empty()) {
    nic.kernel_mtu = machine.number("/sys/class/net/" + nic.interfaces.front() + "/mtu");
  }
  return nic;
}

std::vector<Nic> Nic::all(const Machine& machine) {
  std::vector<Nic> nics;
  for (const std::string& address : machine.names("/sys/bus/pci/devices")) {
    if (auto nic = find(machine, address)) nics.push_back(std::move(*nic));
  }
  return nics;
}

// A bifurcated port has its interface's MTU, and some 4,200 buffers grow with that.
std::size_t usual_pool_bytes(const Nic& nic) {
  const bool is_jumbo = nic.access == Nic::Access::bifurcated && nic.kernel_mtu > 1984;
  return 16 * mebibyte + (is_jumbo ? 4200 * (nic.kernel_mtu - 960) : 0);
}

Obstacles obstacles_to(const Nic& nic, const Machine& machine, std::size_t pool_bytes) {
  Obstacles obstacles;
  // DPDK drives Mellanox's NICs only through the kernel's driver.
  const bool is_mellanox = machine.number(device_path(nic.address, "vendor")) == 0x15b3;
  if (nic.access != Nic::Access::bifurcated && is_mellanox) {
    obstacles.push_back(binding(nic, machine, "mlx5_core"));
  } else if (nic.access == Nic::Access::none) {
    obstacles.add(check_group(nic, machine));
    obstacles.push_back(binding(nic, machine));
  } else if (nic.access == Nic::Access::bifurcated) {
    check_bifurcated(nic, machine, obstacles);
  } else if (nic.driver == "vfio-pci") {
    check_vfio(nic, machine, obstacles);
  } else {
    obstacles.add(check_uio(nic, machine));
  }
  const std::size_t pinned = check_hugepages(nic, machine, pool_bytes + driver_bytes, obstacles);
  // Without an IOMMU nothing counts as pinned, but the process must read its pages' addresses.
  obstacles.add(nic.access == Nic::Access::physical
                    ? machine.check_capabilities({Capability::dac_read_search, Capability::ipc_lock,
                                                  Capability::sys_admin, Capability::sys_rawio})
                    : machine.check_memlock(pinned));
  return obstacles;
}

}  // namespace oriel::drivers::survey
