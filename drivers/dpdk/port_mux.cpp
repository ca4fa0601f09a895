#include "drivers/dpdk/port_mux.hpp"

#include <fmt/core.h>

namespace oriel::drivers::dpdk {

PortMux::Binding::Binding(PortMux& mux, std::size_t core, rte_be16_t port)
    : mux_(mux), port_(port) {
  if (mux.core_at(port)) {
    throw Error(Errc::wire_unavailable,
                fmt::format("another program of this dataplane has UDP port {}", ntohs(port)));
  }
  if (mux.wire_ != nullptr) {
    reservation_ = mux.wire_->reserve(port_);
    redirection_ = mux.wire_->admit(port_);
  }
  if (const Port* uplink = mux.uplink(); uplink != nullptr && core < uplink->queues()) {
    rule_ = uplink->steer(mux.config_.self.ip, port, static_cast<std::uint16_t>(core));
  }
  mux.owners_[port].store(static_cast<std::uint8_t>(core + 1));
}

PortMux::PortMux(EthernetWire* wire, const ReceivePools& pools, std::size_t mtu)
    : wire_(wire),
      cores_(pools.size()),
      uplink_(wire != nullptr ? wire->start(pools) : nullptr),
      config_{.self = {.ip = RTE_BE32(RTE_IPV4(127, 0, 0, 1)), .port = RTE_BE16(49152)},
              .mtu = mtu},
      owners_(1 << 16) {
  constexpr std::size_t core_queue_bytes = std::size_t{1} << 20;
  if (uplink_) {
    config_ = wire->config_for(*uplink_);
    config_.self.mac = uplink_->mac();
    config_.attaches_user_memory = false;
    config_.capture = uplink_->capture_file();
  }
  for (std::size_t pair = 0; pair < cores_ * cores_; ++pair) {
    const bool is_loop = pair / cores_ == pair % cores_;
    core_queues_.push_back(std::make_unique<CoreQueue>(is_loop ? 1 : core_queue_bytes));
  }
}

// Ports are used in rotation, so that a closed port's late frames do not reach its next owner.
std::unique_ptr<PortMux::Binding> PortMux::bind(std::size_t core, rte_be16_t wanted) {
  constexpr unsigned range = 4096;
  const std::lock_guard lock(bind_mutex_);
  if (wanted != 0) return std::make_unique<Binding>(*this, core, wanted);
  const unsigned first = std::min<unsigned>(ntohs(config_.self.port) + 1, (1 << 16) - range);
  for (unsigned left = range;;) {
    const auto port = static_cast<std::uint16_t>(first + ports_tried_++ % range);
    try {
      return std::make_unique<Binding>(*this, core, htons(port));
    } catch (const Error&) {
      if (--left == 0) throw;
    }
  }
}

}  // namespace oriel::drivers::dpdk
