// A DPDK mempool for one engine: a plain stack of mbufs.
#pragma once

#include <rte_mbuf.h>

#include <boost/core/noncopyable.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "pools/mapping.hpp"

namespace oriel::pools {

/// Only the thread that holds the engine's lock uses this pool, even through a port, so it needs no
/// atomics and no per-core caches. The mbuf freed last, which is still in the CPU's cache, is the
/// next one out, and `available` is exact.
class MbufStack : boost::noncopyable {
 public:
  /// Throws `out_of_memory`, or `wire_unavailable` if DPDK does not start. Unless `for_ports`, the
  /// pool is not registered with DPDK, so its mbufs must not be passed to DPDK. With
  /// `nic_node`, they come from DPDK's hugepage heap, which is mapped for PCI devices, on that NUMA
  /// node, or on any for -1.
  MbufStack(std::size_t count, std::size_t buffer_size, bool for_ports,
            std::optional<int> nic_node = std::nullopt);

  [[nodiscard]] std::size_t capacity() const noexcept { return slots_.size(); }
  [[nodiscard]] std::size_t available() const noexcept { return available_; }
  [[nodiscard]] rte_mempool* mempool() const noexcept { return mempool_.get(); }
  /// Empty for a NIC's stack, which need not be contiguous.
  [[nodiscard]] MutableBytes memory() const noexcept { return memory_.bytes(); }
  [[nodiscard]] bool on_hugepages() const noexcept { return nic_node_ || memory_.on_hugepages(); }

  /// The stack must not be empty.
  rte_mbuf* pop() noexcept {
    auto* mbuf = static_cast<rte_mbuf*>(slots_[--available_]);
    if (available_ < untouched_) [[unlikely]]
      construct(mbuf);
    rte_pktmbuf_reset(mbuf);
    return mbuf;
  }

  /// `rte_pktmbuf_free` for an mbuf of any such stack, without its locked instruction and its
  /// indirect call.
  static void release(rte_mbuf* mbuf) noexcept {
    const std::uint16_t references = rte_mbuf_refcnt_read(mbuf);
    if (mbuf->next != nullptr) [[unlikely]] {
      release_chain(mbuf);
    } else if (references > 1) {
      rte_mbuf_refcnt_set(mbuf, static_cast<std::uint16_t>(references - 1));
    } else {
      MbufStack& stack = of(mbuf->pool);
      stack.slots_[stack.available_++] = mbuf;
    }
  }

 private:
  static MbufStack& of(const rte_mempool* mempool) noexcept {
    return *static_cast<MbufStack*>(mempool->pool_config);
  }
  void fill_through_dpdk(std::size_t buffer_size);
  void fill_alone(std::size_t buffer_size);
  void construct(rte_mbuf* mbuf) noexcept;
  static void release_chain(rte_mbuf* mbuf) noexcept;
  static void register_operations();
  static int put(rte_mempool* mempool, void* const* objects, unsigned count);
  static int get(rte_mempool* mempool, void** objects, unsigned count);

  std::size_t available_ = 0;
  // The mbufs in so many of the first slots have never been used, and so take no memory yet.
  std::size_t untouched_ = 0;
  std::uint16_t buffer_size_ = 0;
  std::vector<void*> slots_;
  std::optional<int> nic_node_;
  Mapping memory_;
  std::unique_ptr<rte_mempool, decltype(&rte_mempool_free)> mempool_{nullptr, rte_mempool_free};
};

}  // namespace oriel::pools
