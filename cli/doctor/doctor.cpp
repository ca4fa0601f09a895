#include "cli/doctor/doctor.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <memory>
#include <set>

#include "cli/doctor/verbs_ports.hpp"
#include "cli/failure.hpp"
#include "drivers/survey/nic.hpp"

namespace oriel::cli {
namespace {

namespace survey = drivers::survey;
using survey::Capability;

// `protocol` is the name that /proc/net/protocols has for the wire's socket.
Finding examine_socket(const survey::Machine& machine, const std::vector<std::string>& interfaces,
                       std::string_view wire, std::string_view protocol,
                       std::initializer_list<Capability> capabilities) {
  Finding finding{fmt::format("{}:IFACE", wire)};
  if (interfaces.empty()) {
    finding.obstacles.push_back({"no interface is up with an IPv4 address",
                                 {machine.as_root("ip address add CIDR dev IFACE"),
                                  machine.as_root("ip link set IFACE up")}});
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

std::vector<Finding> examine_nics(const survey::Machine& machine) {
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

Finding left_out(const char* wire, const char* feature) {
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

std::vector<std::string> usable_interfaces() {
  ifaddrs* first = nullptr;
  checked(::getifaddrs(&first), "cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> list(first, ::freeifaddrs);
  std::set<std::string> names;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET &&
        (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) {
      names.emplace(entry->ifa_name);
    }
  }
  return {names.begin(), names.end()};
}

std::string diagnose(const survey::Machine& machine, const std::vector<std::string>& interfaces,
                     Features built) {
  // The first two need nothing that a process may lack.
  std::string report = describe({"shm"}) + describe({"memif"});
  report +=
      describe(examine_socket(machine, interfaces, "af_packet", "PACKET", {Capability::net_raw}));
  report += describe(!built.xdp ? left_out("af_xdp", "xdp")
                                : examine_socket(machine, interfaces, "af_xdp", "XDP",
                                                 {Capability::net_raw, Capability::net_admin,
                                                  Capability::sys_admin, Capability::ipc_lock}));
  for (const Finding& finding : examine_nics(machine)) report += describe(finding);
  if (!built.verbs) return report + describe(left_out("verbs", "verbs"));
  for (const Finding& finding : examine_verbs_ports(machine)) report += describe(finding);
  return report;
}

}  // namespace oriel::cli
