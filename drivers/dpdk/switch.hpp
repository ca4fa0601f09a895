// One core's part of a `PortMux`. It forwards frames among its engines, its NIC queues and other
// cores.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>

#include "drivers/dpdk/port_mux.hpp"

namespace oriel::drivers::dpdk {

/// Only its core's thread may use it or its virtual ports.
class Switch {
 public:
  /// What an engine's driver has in place of a port.
  class VirtualPort final : public SharedPort {
   public:
    VirtualPort(Switch& owner, rte_be16_t port);
    ~VirtualPort() override { switch_.virtual_ports_.erase(port_); }

    std::size_t receive(std::span<rte_mbuf*> mbufs) noexcept override;
    void transmit(std::span<rte_mbuf*> mbufs) noexcept override { switch_.send(mbufs); }
    [[nodiscard]] bool is_gone(const inet::UdpAddress& peer) const noexcept override;
    [[nodiscard]] bool link_up() const noexcept override { return switch_.mux_.is_link_up; }

   private:
    friend class Switch;

    Switch& switch_;
    rte_be16_t port_;
    pools::FragmentQueue inbox_;
    std::size_t waiting_ = 0;
  };

  /// `wake(core)` is called for each frame that is handed to another.
  Switch(PortMux& mux, std::size_t core, pools::FragmentPool& pool,
         std::function<void(std::size_t)> wake)
      : mux_(mux),
        core_(core),
        pool_(pool),
        wake_(std::move(wake)),
        has_queues_(mux.uplink() != nullptr && core < mux.uplink()->queues()),
        expected_(mux.cores()) {}

  /// Takes a burst from the NIC and from each other core. Returns whether there was any frame.
  bool poll(Time now) noexcept;
  /// Null if the core has no queue of the NIC's.
  [[nodiscard]] QueueWakeup* wakeup() const noexcept {
    return has_queues_ ? &mux_.uplink()->wakeup(core_) : nullptr;
  }

  /// Counts the frames on this core's NIC queues, and those that it dropped.
  [[nodiscard]] const Counters& counters() const noexcept { return counters_; }
  [[nodiscard]] std::uint64_t handed_over() const noexcept { return handed_over_; }

 private:
  /// Precedes each frame in a `CoreQueue`.
  struct HandoffHeader {
    std::uint16_t size = 0;
    bool is_outbound = false;
  };

  bool receive_from_nic() noexcept;
  bool receive_from(std::size_t core) noexcept;
  void send(std::span<rte_mbuf*> mbufs) noexcept;
  void send_out(std::span<rte_mbuf*> mbufs) noexcept;

  /// The local UDP port of a datagram, or of the datagram that an ICMP message quotes.
  [[nodiscard]] std::optional<rte_be16_t> local_port_of(pools::Fragment& frame) const noexcept;
  /// The destination port, if the frame is UDP for the shared address.
  [[nodiscard]] std::optional<rte_be16_t> port_of(const pools::Fragment& frame) const noexcept;
  void on_nic_frame(pools::FragmentPtr frame) noexcept;
  void on_other(pools::FragmentPtr frame) noexcept;
  void deliver(pools::FragmentPtr frame) noexcept;
  void enqueue(VirtualPort& virtual_port, pools::FragmentPtr frame) noexcept;
  void hand_over(std::size_t core, Bytes frame, bool is_outbound) noexcept;

  PortMux& mux_;
  std::size_t core_;
  pools::FragmentPool& pool_;
  std::function<void(std::size_t)> wake_;
  bool has_queues_;
  boost::unordered_flat_map<rte_be16_t, VirtualPort*> virtual_ports_;
  std::vector<HandoffHeader> expected_;  // by core: read ahead of its frame
  Counters counters_;
  std::uint64_t handed_over_ = 0;
  Time next_link_check_;
};

}  // namespace oriel::drivers::dpdk
