#include "drivers/wires.hpp"

#include "drivers/dpdk/wire_factories.hpp"
#include "drivers/settings.hpp"
#include "drivers/udp/socket_wire.hpp"

namespace oriel::drivers {

std::unique_ptr<Wire> Wire::choose(std::string_view name, int job_size) {
  const auto [head, options] = split(name, ',');
  const auto [kind, interface] = split(head, ':');
  std::string what = fmt::format("the wire '{}'", name);
  if (head == "udp" || (kind == "udp" && !interface.empty())) {
    return std::make_unique<udp::SocketWire>(name);
  }
  if (head == "memif") {
    return dpdk::make_memif_wire(Settings(std::move(what), options, {"mtu", "capture"}), job_size);
  }
  if ((kind == "af_xdp" || kind == "af_packet") && !interface.empty()) {
    return dpdk::make_interface_wire(
        kind == "af_xdp" ? dpdk::SocketKind::af_xdp : dpdk::SocketKind::af_packet,
        std::string(interface),
        Settings(std::move(what), options, {"mtu", "port", "congestion", "encrypt", "capture"}));
  }
  if (kind == "pci") return dpdk::make_pci_wire(dpdk::PciOptions::parse(what, interface, options));
  throw Error(
      Errc::bad_option,
      fmt::format(
          "unknown wire '{}'; choose auto, shm, memif, udp[:IFACE|:CIDR], "
          "af_xdp:IFACE, af_packet:IFACE, pci:ADDRESS,ip=CIDR or verbs[:DEVICE], or shm+ before "
          "one of the last six",
          name));
}

Wires Wires::choose(std::string_view names, int job_size, bool injects_faults) {
  const auto refuse = [names](std::string_view why) {
    return Error(Errc::bad_option, fmt::format("the wire '{}' {}", names, why));
  };
  Wires wires;
  std::string_view first_device;
  for (bool is_last = false; !is_last;) {
    is_last = names.find('+') == std::string_view::npos;
    const auto [name, rest] = split(names, '+');
    names = rest;
    const auto [kind, options] = split(name, ',');
    const bool is_shared = kind == "shm" || kind == "auto";
    const std::string_view type = split(kind, ':').first;
    const bool is_rail = wires.datagrams && !wires.second_rail && type != "memif" &&
                         type == split(first_device, ':').first && kind != first_device;
    if (is_shared ? wires.shared.has_value() : !is_rail && (wires.datagrams || wires.rdma)) {
      throw refuse(
          "joins too many; give shm, one other wire, or both. That one may be two rails: two "
          "devices of udp, of af_xdp, of af_packet or of pci");
    }
    if (is_shared) {
      const Settings settings(fmt::format("the wire '{}'", name), options, {"cma"});
      const std::string_view cma = settings.text("cma", "auto");
      wires.shared = shm::MeshOptions::for_cma(cma);
      if (wires.shared->cma() != cma)
        throw refuse(fmt::format("has cma={}; give on or off, or else auto", cma));
    } else if (type == "verbs") {
      wires.rdma = verbs::Options::parse(name);
    } else {
      (is_rail ? wires.second_rail : wires.datagrams) = Wire::choose(name, job_size);
      if (!is_rail) first_device = kind;
    }
  }
  if (injects_faults && !wires.datagrams) {
    throw refuse("loses no frames; inject faults on a datagram wire, such as memif");
  }
  return wires;
}

}  // namespace oriel::drivers
