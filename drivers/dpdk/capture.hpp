// Writes every frame that passes a port to a pcapng file.
#pragma once

#include <rte_ethdev.h>
#include <rte_pcapng.h>

#include <string>
#include <vector>

#include "pools/mbuf_stack.hpp"

namespace oriel::drivers::dpdk {

/// Each frame costs a system call, and is in the file before it is sent or read.
class Capture {
 public:
  /// Makes a new file in `directory`, which only its owner can read. Throws `bad_option`.
  Capture(const std::string& directory, std::uint16_t port, std::uint16_t queues);
  /// Nobody may be polling the port.
  ~Capture();

 private:
  void write(std::uint16_t queue, std::span<rte_mbuf* const> frames,
             rte_pcapng_direction direction) noexcept;

  std::uint16_t port_;
  pools::MbufStack copies_;
  std::string path_;
  rte_pcapng_t* file_ = nullptr;
  bool has_failed_ = false;
  std::vector<std::pair<const rte_eth_rxtx_callback*, const rte_eth_rxtx_callback*>> hooks_;
};

}  // namespace oriel::drivers::dpdk
