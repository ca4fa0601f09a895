// Writes every frame that passes a port to a capture file.
#pragma once

#include <rte_ethdev.h>

#include <string>
#include <vector>

#include "drivers/capture_file.hpp"

namespace oriel::drivers::dpdk {

/// A frame is in the file before it is sent or read.
class Capture {
 public:
  /// Throws as `CaptureFile` does.
  Capture(const std::string& directory, std::uint16_t port, std::uint16_t queues);
  /// Nobody may be polling the port.
  ~Capture();

  [[nodiscard]] CaptureFile& file() noexcept { return file_; }
  /// The port's queues call this themselves.
  void write(Direction direction, std::span<rte_mbuf* const> frames) noexcept;

 private:
  std::uint16_t port_;
  CaptureFile file_;
  std::vector<std::pair<const rte_eth_rxtx_callback*, const rte_eth_rxtx_callback*>> hooks_;
};

}  // namespace oriel::drivers::dpdk
