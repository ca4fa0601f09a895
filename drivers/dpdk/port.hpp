// Owns one started ethdev port, with one queue each way.
#pragma once

#include <rte_ether.h>
#include <rte_mempool.h>

#include <cstdint>
#include <string>
#include <string_view>

struct rte_device;

namespace oriel::drivers::dpdk {

/// The checksums that a port computes on the way out.
struct Offloads {
  bool ip_checksum = false;
  bool udp_checksum = false;
};

struct NicSetup {
  std::string address;
  int numa_node = SOCKET_ID_ANY;
  /// Zero means 1,500, or the device's largest if that is less.
  std::size_t mtu = 0;
};

class Port {
 public:
  /// The most frames that each queue holds.
  static constexpr std::uint16_t ring_size = 1024;

  /// Makes a virtual device, such as `net_memif`, and starts it. Throws `wire_unavailable`.
  Port(std::string_view driver, const std::string& arguments, rte_mempool* receive_pool);
  /// Takes a PCI device and starts it. Throws that too, or `bad_option` for the MTU.
  Port(const NicSetup& nic, rte_mempool* receive_pool);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() { close(); }

  [[nodiscard]] std::uint16_t id() const noexcept { return id_; }
  [[nodiscard]] Offloads offloads() const noexcept { return offloads_; }
  [[nodiscard]] bool sends_chains() const noexcept { return sends_chains_; }
  [[nodiscard]] rte_device* device() const noexcept { return device_; }
  [[nodiscard]] std::size_t mtu() const noexcept;
  [[nodiscard]] rte_ether_addr mac() const noexcept;
  [[nodiscard]] bool link_up() const noexcept;

  /// Counts what the transmit queue has accepted.
  void count_taken(std::size_t frames) noexcept { frames_taken_ += frames; }
  [[nodiscard]] std::uint64_t frames_taken() const noexcept { return frames_taken_; }

  /// Stops the queues, and leaves the device attached, as unmapping its memory needs.
  void stop() noexcept;

 private:
  int start_virtual(rte_mempool* receive_pool) noexcept;
  void attach(const std::string& address);
  void start_nic(const NicSetup& nic, rte_mempool* receive_pool);
  void close() noexcept;

  rte_device* device_ = nullptr;
  std::uint16_t id_ = 0;
  Offloads offloads_;
  bool sends_chains_ = false;
  bool knows_link_ = true;
  std::uint64_t frames_taken_ = 0;
};

}  // namespace oriel::drivers::dpdk
