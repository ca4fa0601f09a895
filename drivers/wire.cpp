#include "drivers/wire.hpp"

#include "drivers/dpdk/interface_wire.hpp"
#include "drivers/dpdk/memif_wire.hpp"
#include "drivers/dpdk/pci_wire.hpp"
#include "drivers/settings.hpp"

namespace oriel::drivers {

std::unique_ptr<Wire> Wire::choose(std::string_view name, int job_size) {
  const auto [head, options] = split(name, ',');
  const auto [kind, interface] = split(head, ':');
  std::string what = fmt::format("the wire '{}'", name);
  if (head == "memif") {
    return dpdk::make_memif_wire(Settings(std::move(what), options, {"mtu", "capture"}), job_size);
  }
  if ((kind == "af_xdp" || kind == "af_packet") && !interface.empty()) {
    return dpdk::make_interface_wire(
        kind == "af_xdp" ? dpdk::SocketKind::af_xdp : dpdk::SocketKind::af_packet,
        std::string(interface),
        Settings(std::move(what), options, {"mtu", "port", "congestion", "capture"}));
  }
  if (kind == "pci") return dpdk::make_pci_wire(dpdk::PciOptions::parse(what, interface, options));
  throw Error(Errc::bad_option,
              fmt::format("unknown wire '{}'; choose auto, shm, memif, af_xdp:IFACE, "
                          "af_packet:IFACE, pci:ADDRESS,ip=CIDR or verbs[:DEVICE], or shm+ before "
                          "one of the last five",
                          name));
}

}  // namespace oriel::drivers
