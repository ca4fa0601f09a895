// Owns one started ethdev port, with one queue each way.
#pragma once

#include <rte_ether.h>
#include <rte_mempool.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace oriel::drivers::dpdk {

/// The checksums that a port computes on the way out.
struct Offloads {
  bool ip_checksum = false;
  bool udp_checksum = false;
};

class Port {
 public:
  /// Makes a virtual device, such as `net_memif`, and starts it. Throws `wire_unavailable`.
  Port(std::string_view driver, const std::string& arguments, rte_mempool* receive_pool);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() { close(); }

  [[nodiscard]] std::uint16_t id() const noexcept { return id_; }
  [[nodiscard]] Offloads offloads() const noexcept { return offloads_; }
  [[nodiscard]] rte_ether_addr mac() const noexcept;
  [[nodiscard]] bool link_up() const noexcept;

 private:
  int start(rte_mempool* receive_pool) noexcept;
  void close() noexcept;

  std::string name_;
  std::uint16_t id_ = 0;
  Offloads offloads_;
};

}  // namespace oriel::drivers::dpdk
