#include "drivers/dpdk/switchboard.hpp"

#include <fmt/core.h>

namespace oriel::drivers::dpdk {

Switchboard::Number::Number(Switchboard& board, std::size_t core, rte_be16_t port)
    : board_(board), port_(port) {
  if (board.core_at(port)) {
    throw Error(Errc::wire_unavailable,
                fmt::format("another program of this dataplane has UDP port {}", ntohs(port)));
  }
  if (board.wire_ != nullptr) {
    reservation_ = board.wire_->reserve(port_);
    admission_ = board.wire_->admit(port_);
  }
  if (const Port* uplink = board.uplink(); uplink != nullptr && core < uplink->queues()) {
    rule_ = uplink->steer(board.config_.self.ip, port, static_cast<std::uint16_t>(core));
  }
  board.owners_[port].store(static_cast<std::uint8_t>(core + 1));
}

Switchboard::Switchboard(UdpWire* wire, const ReceivePools& pools, std::size_t mtu)
    : wire_(wire),
      cores_(pools.size()),
      uplink_(wire != nullptr ? wire->start(pools) : nullptr),
      config_{.self = {.ip = RTE_BE32(RTE_IPV4(127, 0, 0, 1)), .port = RTE_BE16(49152)},
              .mtu = mtu},
      owners_(1 << 16) {
  constexpr std::size_t trunk_bytes = std::size_t{1} << 20;
  if (uplink_) {
    config_ = wire->config_for(*uplink_);
    config_.self.mac = uplink_->mac();
    config_.attaches_user_memory = false;
  }
  for (std::size_t pair = 0; pair < cores_ * cores_; ++pair) {
    const bool is_loop = pair / cores_ == pair % cores_;
    trunks_.push_back(std::make_unique<Trunk>(is_loop ? 1 : trunk_bytes));
  }
}

// The ports after the wire's own take turns, so that late frames find no successor.
std::unique_ptr<Switchboard::Number> Switchboard::take_number(std::size_t core, rte_be16_t wanted) {
  constexpr unsigned range = 4096;
  const std::lock_guard lock(numbering_);
  if (wanted != 0) return std::make_unique<Number>(*this, core, wanted);
  const unsigned first = std::min<unsigned>(ntohs(config_.self.port) + 1, (1 << 16) - range);
  for (unsigned left = range;;) {
    const auto port = static_cast<std::uint16_t>(first + numbers_tried_++ % range);
    try {
      return std::make_unique<Number>(*this, core, htons(port));
    } catch (const Error&) {
      if (--left == 0) throw;
    }
  }
}

}  // namespace oriel::drivers::dpdk
