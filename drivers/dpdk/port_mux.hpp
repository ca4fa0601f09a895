// Shares one port and IPv4 address among a dataplane's engines, each at a UDP port of its own.
#pragma once

#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <memory>
#include <mutex>
#include <vector>

#include "drivers/dpdk/ethernet_wire.hpp"

namespace oriel::drivers::dpdk {

/// The state that all cores share. Each core also has a `Switch`. Any thread may use it.
class PortMux {
 public:
  /// Carries frames from one core to another as bytes, so that no mbuf leaves its pool's core.
  using CoreQueue = boost::lockfree::spsc_queue<std::byte>;

  /// Owns a UDP port, and assigns it to a core.
  class Binding {
   public:
    Binding(PortMux& mux, std::size_t core, rte_be16_t port);
    ~Binding() { mux_.owners_[port_].store(0); }

    [[nodiscard]] rte_be16_t port() const noexcept { return port_; }
    /// Whether a flow rule steers the port's frames to its core's queue.
    [[nodiscard]] bool is_steered() const noexcept { return rule_ != nullptr; }

   private:
    PortMux& mux_;
    rte_be16_t port_;
    base::Descriptor reservation_;
    std::shared_ptr<void> redirection_;
    std::shared_ptr<void> rule_;
  };

  /// Starts the wire's port, with a pool for each core. Without a wire, the engines reach only each
  /// other, in frames of up to `mtu` bytes.
  PortMux(EthernetWire* wire, const ReceivePools& pools, std::size_t mtu);

  [[nodiscard]] std::size_t cores() const noexcept { return cores_; }
  /// Null if there is none.
  [[nodiscard]] Port* uplink() const noexcept { return uplink_.get(); }
  /// The configuration for an engine's driver, which must fill in its own UDP port.
  [[nodiscard]] const EthdevConfig& config() const noexcept { return config_; }
  [[nodiscard]] CoreQueue& core_queue(std::size_t from, std::size_t to) const noexcept {
    return *core_queues_[from * cores_ + to];
  }

  /// Binds `wanted`, or for 0 the next free port in rotation. Throws `wire_unavailable`.
  std::unique_ptr<Binding> bind(std::size_t core, rte_be16_t wanted);
  /// The core that serves a port, if any does.
  [[nodiscard]] std::optional<std::size_t> core_at(rte_be16_t port) const noexcept {
    const std::size_t owner = owners_[port].load(std::memory_order_relaxed);
    return owner != 0 ? std::optional(owner - 1) : std::nullopt;
  }

  /// Core 0 updates this.
  std::atomic<bool> is_link_up = true;

 private:
  EthernetWire* wire_;
  std::size_t cores_;
  std::unique_ptr<Port> uplink_;
  EthdevConfig config_;
  std::vector<std::unique_ptr<CoreQueue>> core_queues_;
  std::mutex bind_mutex_;
  unsigned ports_tried_ = 0;
  std::vector<std::atomic<std::uint8_t>> owners_;  // by port: the core plus 1, or 0
};

}  // namespace oriel::drivers::dpdk
