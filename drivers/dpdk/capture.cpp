#include "drivers/dpdk/capture.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <rte_cycles.h>
#include <rte_malloc.h>

#include <atomic>
#include <cstdio>
#include <mutex>

#include "base/file_size_limit.hpp"
#include "pools/eal.hpp"

// DPDK 22.11 calls its pcapng functions experimental.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace oriel::drivers::dpdk {
namespace {

constexpr std::uint32_t longest_capture = 9216;

}  // namespace

Capture::Capture(const std::string& directory, std::uint16_t port, std::uint16_t queues)
    : port_(port), copies_(1, RTE_PKTMBUF_HEADROOM + longest_capture + 64, true) {
  static std::atomic<unsigned> files_made;
  path_ = fmt::format("{}/oriel-{}-{}.pcapng", directory, ::getpid(), files_made++);
  const std::lock_guard lock(pools::control_plane());
  const int file = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0) file_ = rte_pcapng_fdopen(file, nullptr, nullptr, "Oriel", nullptr);
  if (file_ == nullptr) {
    const std::string why = std::generic_category().message(errno);
    ::close(file);
    throw Error(Errc::bad_option, fmt::format("cannot write the capture '{}': {}", path_, why));
  }
  const auto on_receive = [](std::uint16_t, std::uint16_t queue, rte_mbuf** frames,
                             std::uint16_t count, std::uint16_t, void* self) {
    static_cast<Capture*>(self)->write(queue, {frames, count}, RTE_PCAPNG_DIRECTION_IN);
    return count;
  };
  const auto on_transmit = [](std::uint16_t, std::uint16_t queue, rte_mbuf** frames,
                              std::uint16_t count, void* self) {
    static_cast<Capture*>(self)->write(queue, {frames, count}, RTE_PCAPNG_DIRECTION_OUT);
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
  rte_pcapng_close(file_);
}

// One lock serves all files, since DPDK's pcapng code keeps its clock in unguarded globals.
void Capture::write(std::uint16_t queue, std::span<rte_mbuf* const> frames,
                    rte_pcapng_direction direction) noexcept {
  static std::mutex mutex;
  if (frames.empty()) return;
  const base::FileSizeSignalGuard guard;
  for (const rte_mbuf* frame : frames) {
    const std::lock_guard lock(mutex);
    if (has_failed_) return;
    rte_mbuf* copy = rte_pcapng_copy(port_, queue, frame, copies_.mempool(), longest_capture,
                                     rte_get_tsc_cycles(), direction);
    if (copy == nullptr) continue;
    has_failed_ = rte_pcapng_write_packets(file_, &copy, 1) != copy->pkt_len;
    rte_pktmbuf_free(copy);
    if (has_failed_) {
      std::fprintf(stderr,
                   "oriel: the capture '%s' ends here; is its disk full? Or see ulimit -f\n",
                   path_.c_str());
    }
  }
}

}  // namespace oriel::drivers::dpdk

#pragma GCC diagnostic pop
