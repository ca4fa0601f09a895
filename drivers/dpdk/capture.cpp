#include "drivers/dpdk/capture.hpp"

#include <rte_malloc.h>

#include <mutex>

#include "pools/eal.hpp"

namespace oriel::drivers::dpdk {

Capture::Capture(const std::string& directory, std::uint16_t port, std::uint16_t queues)
    : port_(port), file_(directory) {
  const std::lock_guard lock(pools::control_plane());
  const auto on_receive = [](std::uint16_t, std::uint16_t, rte_mbuf** frames, std::uint16_t count,
                             std::uint16_t, void* self) {
    static_cast<Capture*>(self)->write(Direction::in, {frames, count});
    return count;
  };
  const auto on_transmit = [](std::uint16_t, std::uint16_t, rte_mbuf** frames, std::uint16_t count,
                              void* self) {
    static_cast<Capture*>(self)->write(Direction::out, {frames, count});
    return count;
  };
  for (std::uint16_t queue = 0; queue < queues; ++queue) {
    hooks_.emplace_back(rte_eth_add_rx_callback(port, queue, on_receive, this),
                        rte_eth_add_tx_callback(port, queue, on_transmit, this));
  }
}

// DPDK leaves it to the caller to free a hook.
Capture::~Capture() {
  const std::lock_guard lock(pools::control_plane());
  std::uint16_t queue = 0;
  for (const auto& [receiving, sending] : hooks_) {
    rte_eth_remove_rx_callback(port_, queue, receiving);
    rte_eth_remove_tx_callback(port_, queue++, sending);
    rte_free(const_cast<rte_eth_rxtx_callback*>(receiving));
    rte_free(const_cast<rte_eth_rxtx_callback*>(sending));
  }
}

void Capture::write(Direction direction, std::span<rte_mbuf* const> frames) noexcept {
  for (const rte_mbuf* mbuf : frames) {
    const auto& frame = *reinterpret_cast<const pools::Fragment*>(mbuf);
    file_.write_frame(direction, frame.bytes(), frame.tail());
  }
}

}  // namespace oriel::drivers::dpdk
