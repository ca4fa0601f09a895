// A DPDK mempool for one engine: a plain stack of mbufs.
#pragma once

#include <rte_mbuf.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "pools/mapping.hpp"

namespace oriel::pools {

/// Whichever thread holds the engine uses this pool, ports included, so it needs no atomics and no
/// per-core caches. The mbuf freed last, still in the cache, is the next one out, and the level is
/// exact.
class MbufStack {
 public:
  /// Throws `out_of_memory`, or `wire_unavailable` if DPDK does not start.
  MbufStack(std::size_t count, std::size_t buffer_size);
  MbufStack(const MbufStack&) = delete;
  MbufStack& operator=(const MbufStack&) = delete;
  ~MbufStack() = default;

  [[nodiscard]] std::size_t capacity() const noexcept { return slots_.size(); }
  [[nodiscard]] std::size_t available() const noexcept { return available_; }
  [[nodiscard]] rte_mempool* mempool() const noexcept { return mempool_.get(); }
  [[nodiscard]] bool on_hugepages() const noexcept { return memory_.on_hugepages(); }

  /// The stack must not be empty.
  rte_mbuf* pop() noexcept {
    auto* mbuf = static_cast<rte_mbuf*>(slots_[--available_]);
    rte_pktmbuf_reset(mbuf);
    return mbuf;
  }

 private:
  static void register_operations();
  static int put(rte_mempool* mempool, void* const* objects, unsigned count);
  static int get(rte_mempool* mempool, void** objects, unsigned count);

  std::size_t available_ = 0;
  std::vector<void*> slots_;
  Mapping memory_;
  std::unique_ptr<rte_mempool, decltype(&rte_mempool_free)> mempool_{nullptr, rte_mempool_free};
};

}  // namespace oriel::pools
