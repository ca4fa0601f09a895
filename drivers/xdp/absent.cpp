// Stands in for the filter in a build without XDP.
#include <oriel/error.hpp>

#include "drivers/xdp/filter.hpp"

namespace oriel::drivers::dpdk {

XdpFilter::XdpFilter(const inet::Interface& interface) : interface_(interface) {
  throw Error(Errc::wire_unavailable,
              "this build of Oriel has no af_xdp; build it with -Dxdp=enabled, or use af_packet");
}

std::unique_ptr<Port> XdpFilter::start(const std::string& /*arguments*/,
                                       const ReceivePools& /*pools*/) {
  return nullptr;
}

std::shared_ptr<void> XdpFilter::admit(rte_be16_t /*port*/) const { return nullptr; }

}  // namespace oriel::drivers::dpdk
