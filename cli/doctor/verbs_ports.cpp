#include "cli/doctor/verbs_ports.hpp"

#include <fmt/format.h>

namespace oriel::cli {
namespace {

using drivers::survey::Machine;
using drivers::survey::Obstacle;

// Windows add their own memory to this.
constexpr std::size_t verbs_pinned_bytes = 32 * drivers::survey::mebibyte;

std::optional<Obstacle> check_node(const Machine& machine, const std::string& device) {
  for (const std::string& node : machine.names("/sys/class/infiniband_verbs")) {
    if (machine.text("/sys/class/infiniband_verbs/" + node + "/ibdev") == device) {
      return machine.check_access("/dev/infiniband/" + node);
    }
  }
  return Obstacle{"programs have no way to the device", {machine.as_root("modprobe ib_uverbs")}};
}

// A port that is down has no GID to name its interface by.
std::string interface_under(const Machine& machine, const std::string& device_path, int port) {
  std::string parent = machine.text(device_path + "/parent");  // Soft-RoCE has this
  if (!parent.empty()) return parent;
  for (const std::string& name : machine.names(device_path + "/device/net")) {
    if (machine.number("/sys/class/net/" + name + "/dev_port") == port - 1) return name;
  }
  return "IFACE";
}

std::optional<Obstacle> check_state(const Machine& machine, const std::string& device_path,
                                    const std::string& port) {
  const std::string port_path = device_path + "/ports/" + port;
  const std::string state = machine.text(port_path + "/state");  // such as "4: ACTIVE"
  if (state.ends_with("ACTIVE")) return std::nullopt;
  if (machine.text(port_path + "/link_layer") == "Ethernet") {
    const std::string name = interface_under(machine, device_path, std::stoi(port));
    return Obstacle{"the port is down; its interface must be up, with a cable in",
                    {machine.as_root(fmt::format("ip link set dev {} up",
                                                 drivers::survey::shell_quoted(name)))}};
  }
  if (state.ends_with("DOWN")) return Obstacle{"the port is down; check its cable and the switch"};
  return Obstacle{"the port waits for a subnet manager, which one host of the fabric must run",
                  {machine.as_root("systemctl start opensm")}};
}

}  // namespace

std::vector<Finding> examine_verbs_ports(const Machine& machine) {
  std::vector<Finding> findings;
  for (const std::string& device : machine.names("/sys/class/infiniband")) {
    const std::string path = "/sys/class/infiniband/" + device;
    for (const std::string& port : machine.names(path + "/ports")) {
      findings.push_back({fmt::format("verbs:{},port={}", device, port)});
      findings.back().obstacles.add(check_state(machine, path, port));
      findings.back().obstacles.add(check_node(machine, device));
    }
  }
  if (findings.empty()) {
    findings.push_back({"verbs"});
    findings.back().obstacles.push_back(
        {"there is no RDMA device; load your adapter's driver, or emulate one on an interface",
         {machine.as_root("modprobe rdma_rxe"),
          machine.as_root("rdma link add rxe0 type rxe netdev IFACE")}});
  }
  for (Finding& finding : findings) {
    finding.obstacles.add(machine.check_memlock(verbs_pinned_bytes));
  }
  return findings;
}

}  // namespace oriel::cli
