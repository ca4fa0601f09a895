#include "cli/doctor/doctor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "drivers/inet/host_addresses.hpp"
#include "drivers/survey/nic.hpp"

namespace oriel::cli {
namespace {

namespace survey = drivers::survey;
using survey::Capability;
using survey::Machine;
using survey::Obstacle;

struct Finding {
  std::string wire;  ///< As `--wire` would name it.
  survey::Obstacles obstacles{};
};

Obstacle no_interface(const Machine& machine, std::string_view with) {
  return {
      fmt::format("no interface is up with {}", with),
      {machine.as_root("ip address add CIDR dev IFACE"), machine.as_root("ip link set IFACE up")}};
}

Finding examine_udp(const Machine& machine, const Interfaces& interfaces) {
  Finding finding{"udp"};
  for (const auto* names : {&interfaces.ipv4, &interfaces.ipv6_only}) {
    for (const std::string& name : *names) finding.wire += " udp:" + name;
  }
  if (interfaces.ipv4.empty() && interfaces.ipv6_only.empty()) {
    finding.obstacles.push_back(no_interface(machine, "an address that other hosts could reach"));
  }
  return finding;
}

// `protocol` is the name that /proc/net/protocols has for the wire's socket.
Finding examine_socket(const Machine& machine, const std::vector<std::string>& interfaces,
                       std::string_view wire, std::string_view protocol,
                       std::initializer_list<Capability> capabilities) {
  Finding finding{fmt::format("{}:IFACE", wire)};
  if (interfaces.empty()) {
    finding.obstacles.push_back(no_interface(machine, "an IPv4 address"));
  } else {
    finding.wire = fmt::format("{}:{}", wire, fmt::join(interfaces, fmt::format(" {}:", wire)));
  }
  const auto is_listed = [&](const std::string& line) {
    return line.starts_with(fmt::format("{} ", protocol));
  };
  if (std::ranges::none_of(machine.lines("/proc/net/protocols"), is_listed)) {
    finding.obstacles.push_back(
        {fmt::format("this kernel has no AF_{} sockets; boot one that has", protocol)});
  }
  finding.obstacles.add(machine.check_capabilities(capabilities));
  return finding;
}

std::vector<Finding> examine_nics(const Machine& machine) {
  std::vector<Finding> findings;
  for (const survey::Nic& nic : survey::Nic::all(machine)) {
    findings.push_back({fmt::format("pci:{},ip=CIDR", nic.address),
                        obstacles_to(nic, machine, usual_pool_bytes(nic))});
  }
  if (findings.empty()) {
    findings.push_back({"pci"});
    findings.back().obstacles.push_back({"this machine has no Ethernet device on PCI"});
  }
  return findings;
}

// The memory that a rank on verbs registers before it has any window.
constexpr std::size_t verbs_pinned_bytes = 32 * survey::mebibyte;

std::optional<Obstacle> check_device_file(const Machine& machine, const std::string& device) {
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
    return Obstacle{
        "the port is down; its interface must be up, with a cable in",
        {machine.as_root(fmt::format("ip link set dev {} up", survey::shell_quoted(name)))}};
  }
  if (state.ends_with("DOWN")) return Obstacle{"the port is down; check its cable and the switch"};
  return Obstacle{"the port waits for a subnet manager, which one host of the fabric must run",
                  {machine.as_root("systemctl start opensm")}};
}

// One finding for each RDMA port, or one that says why there is none.
std::vector<Finding> examine_verbs_ports(const Machine& machine) {
  std::vector<Finding> findings;
  for (const std::string& device : machine.names("/sys/class/infiniband")) {
    const std::string path = "/sys/class/infiniband/" + device;
    for (const std::string& port : machine.names(path + "/ports")) {
      findings.push_back({fmt::format("verbs:{},port={}", device, port)});
      findings.back().obstacles.add(check_state(machine, path, port));
      findings.back().obstacles.add(check_device_file(machine, device));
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

Finding not_built(const char* wire, const char* feature) {
  Finding finding{wire};
  finding.obstacles.push_back(
      {fmt::format("this Oriel was built without it; build it with -D{}=enabled", feature)});
  return finding;
}

std::string describe(const Finding& finding) {
  std::string text =
      fmt::format("{:<11}{}\n", finding.obstacles.empty() ? "ready" : "not ready", finding.wire);
  for (const auto& [problem, commands] : finding.obstacles) {
    text += fmt::format("  - {}\n", problem);
    for (const std::string& command : commands) text += fmt::format("      $ {}\n", command);
  }
  return text;
}

}  // namespace

Interfaces Interfaces::of_this_host() {
  std::set<std::string> ipv4;
  std::set<std::string> ipv6;
  for (const drivers::inet::HostAddress& own : drivers::inet::host_addresses()) {
    if (own.ip.is_loopback()) continue;
    if (own.ip.is_v4()) {
      ipv4.insert(own.interface);
    } else if (!own.ip.is_link_local()) {
      ipv6.insert(own.interface);
    }
  }
  Interfaces found{{ipv4.begin(), ipv4.end()}};
  std::ranges::set_difference(ipv6, ipv4, std::back_inserter(found.ipv6_only));
  return found;
}

std::string diagnose(const Machine& machine, const Interfaces& interfaces, Features built) {
  // These three need no privilege and no device.
  std::string report =
      describe({"shm"}) + describe(examine_udp(machine, interfaces)) + describe({"memif"});
  report += describe(
      examine_socket(machine, interfaces.ipv4, "af_packet", "PACKET", {Capability::net_raw}));
  report += describe(!built.xdp ? not_built("af_xdp", "xdp")
                                : examine_socket(machine, interfaces.ipv4, "af_xdp", "XDP",
                                                 {Capability::net_raw, Capability::net_admin,
                                                  Capability::sys_admin, Capability::ipc_lock}));
  for (const Finding& finding : examine_nics(machine)) report += describe(finding);
  if (!built.verbs) return report + describe(not_built("verbs", "verbs"));
  for (const Finding& finding : examine_verbs_ports(machine)) report += describe(finding);
  return report;
}

}  // namespace oriel::cli
