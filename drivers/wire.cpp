#include "drivers/wire.hpp"

#include "drivers/dpdk/interface_wire.hpp"
#include "drivers/dpdk/memif_wire.hpp"
#include "drivers/settings.hpp"

namespace oriel::drivers {

std::unique_ptr<Wire> Wire::choose(std::string_view name, int job_size) {
  const auto [head, options] = split(name, ',');
  const auto [kind, interface] = split(head, ':');
  std::string what = fmt::format("the wire '{}'", name);
  if (head == "memif") {
    return dpdk::make_memif_wire(Settings(std::move(what), options, {"mtu"}), job_size);
  }
  if ((kind == "af_xdp" || kind == "af_packet") && !interface.empty()) {
    return dpdk::make_interface_wire(
        kind == "af_xdp" ? dpdk::SocketKind::af_xdp : dpdk::SocketKind::af_packet,
        std::string(interface), Settings(std::move(what), options, {"mtu", "port"}));
  }
  throw Error(Errc::bad_option,
              fmt::format("unknown wire '{}'; choose auto, shm, memif, af_xdp:IFACE or "
                          "af_packet:IFACE, or shm+ before one of the last three",
                          name));
}

}  // namespace oriel::drivers
