// Owns one started ethdev port.
#pragma once

#include <rte_ether.h>
#include <rte_mempool.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "drivers/capture_file.hpp"
#include "drivers/dpdk/queue_wakeup.hpp"
#include "drivers/dpdk/ringless_socket.hpp"
#include "drivers/inet/udp_headers.hpp"

struct rte_device;

namespace oriel::drivers::dpdk {

/// One mempool for each pair of queues. The device may allow fewer pairs.
using ReceivePools = std::vector<rte_mempool*>;

class Capture;

struct NicSetup {
  std::string address;
  int numa_node = SOCKET_ID_ANY;
  /// Zero means 1,500, or the device's largest if that is less.
  std::size_t mtu = 0;
  bool uses_interrupts = true;  ///< For receiving, where the device has them.
};

class Port {
 public:
  /// The most frames that each queue holds.
  static constexpr std::uint16_t ring_size = 1024;

  /// Makes a virtual device, such as `net_memif`, and starts it. Throws `wire_unavailable`.
  Port(std::string_view driver, const std::string& arguments, const ReceivePools& pools);
  /// Probes a PCI device and starts it. Throws `wire_unavailable`, or `bad_option` for the MTU.
  Port(const NicSetup& nic, const ReceivePools& pools);
  ~Port();

  [[nodiscard]] std::uint16_t id() const noexcept { return id_; }
  [[nodiscard]] std::uint16_t queues() const noexcept { return queues_; }
  [[nodiscard]] inet::Offloads offloads() const noexcept { return offloads_; }
  [[nodiscard]] bool sends_chains() const noexcept { return sends_chains_; }
  [[nodiscard]] rte_device* device() const noexcept { return device_; }
  [[nodiscard]] std::size_t mtu() const noexcept;
  [[nodiscard]] rte_ether_addr mac() const noexcept;
  [[nodiscard]] bool link_up() const noexcept;
  [[nodiscard]] QueueWakeup& wakeup(std::size_t queue) noexcept { return wakeups_[queue]; }

  /// Like `rte_eth_tx_burst`: takes the first frames, and returns how many.
  std::size_t transmit(std::uint16_t queue, std::span<rte_mbuf*> mbufs) noexcept;
  /// For af_packet. Throws `wire_unavailable`.
  void open_ringless_socket(int interface_index) { ringless_socket_.emplace(interface_index); }

  /// Counts what the transmit queue has accepted.
  void count_taken(std::size_t frames) noexcept { frames_taken_ += frames; }
  [[nodiscard]] std::uint64_t frames_taken() const noexcept { return frames_taken_; }

  /// Adds a flow rule that steers a UDP port to `queue`, until the result is destroyed. Null if the
  /// device cannot.
  [[nodiscard]] std::shared_ptr<void> steer(rte_be32_t ip, rte_be16_t port,
                                            std::uint16_t queue) const;
  /// Copies all frames to a file in `directory`, unless that is empty. Throws `bad_option`.
  void capture(std::string_view directory);
  /// Null without a capture.
  [[nodiscard]] CaptureFile* capture_file() const noexcept;

  /// Closes `attachment` just before the device.
  void hold(base::Descriptor attachment) noexcept { attachment_ = std::move(attachment); }

  /// Stops the queues but leaves the device attached, so that DMA mappings can still be removed.
  void stop() noexcept;

 private:
  int start_virtual(const ReceivePools& pools) noexcept;
  void attach(const std::string& address);
  bool start_with_interrupts(const NicSetup& nic, const ReceivePools& pools);
  void start_nic(const NicSetup& nic, const ReceivePools& pools, bool with_interrupts);
  void close_locked() noexcept;
  void close() noexcept;

  rte_device* device_ = nullptr;
  std::uint16_t id_ = 0;
  std::uint16_t queues_ = 1;
  inet::Offloads offloads_;
  bool sends_chains_ = false;
  bool knows_link_ = true;
  std::uint64_t frames_taken_ = 0;
  std::vector<QueueWakeup> wakeups_;  // by queue
  std::shared_ptr<Capture> capture_;
  std::optional<RinglessSocket> ringless_socket_;
  base::Descriptor attachment_;
};

}  // namespace oriel::drivers::dpdk
