// An engine's mbufs, in three classes: full-size ("max"), small ("eager") and zero-copy ("user").
#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "pools/fragment.hpp"
#include "pools/mbuf_stack.hpp"

namespace oriel::pools {

/// Control frames are those that free other fragments: acknowledgements, retransmissions and
/// replies. Only they and the ports' receives may use the last `reserve` fragments, so running out
/// of the rest causes back-pressure and never deadlock.
enum class Purpose { data, control };

struct PoolSizes {
  std::size_t frames = 2048;
  std::size_t frame_capacity = 2048;  ///< Bytes after the mbuf's headroom.
  std::size_t held_by_ports = 0;      ///< Extra frames that stay in the ports' rings.
  /// If false, DPDK is not started, and there are only max fragments unless `for_sockets`.
  bool for_ports = true;
  bool for_sockets = false;
  /// Set for a PCI device. The pool calls it first, with the bytes that it will allocate. It starts
  /// DPDK as the device needs, or throws, and returns the device's NUMA node.
  std::function<int(std::size_t)> prepare_nic{};
};

class FragmentPool {
 public:
  static constexpr std::size_t eager_capacity = 128;
  static constexpr std::size_t reserve = 96;

  explicit FragmentPool(const PoolSizes& sizes)
      : FragmentPool(sizes, sizes.prepare_nic ? std::optional(sizes.prepare_nic(bytes_for(sizes)))
                                              : std::nullopt) {}

  /// An upper bound on the memory of a pool for ports, including DPDK's overhead for each mbuf.
  static std::size_t bytes_for(const PoolSizes& sizes) noexcept {
    constexpr std::size_t around = sizeof(Fragment) + RTE_PKTMBUF_HEADROOM + 256;
    return (sizes.frames + sizes.held_by_ports) * (around + sizes.frame_capacity) +
           sizes.frames * (2 * around + eager_capacity);
  }

  /// A buffer for one full frame. Like the other `take_` functions, it gives null if none is free.
  FragmentPtr take_max(Purpose purpose) noexcept {
    return take(max_, purpose == Purpose::data ? reserve : 0);
  }
  /// A buffer for a small frame.
  FragmentPtr take_eager() noexcept { return take(eager_, 0); }
  /// An mbuf that points at the caller's memory, for a zero-copy send.
  FragmentPtr take_user(Bytes memory) noexcept {
    FragmentPtr fragment = take(user_, 0);
    if (fragment) {
      // A pool with no buffers has none to restore, so DPDK's attach and detach are not needed.
      fragment->mbuf.buf_addr = const_cast<std::byte*>(memory.data());
      fragment->mbuf.data_off = 0;
      fragment->resize(memory.size());
    }
    return fragment;
  }

  /// A max fragment that holds `head` and then `tail`. It may come from the reserve.
  FragmentPtr take_copy(Bytes head, Bytes tail = {}) noexcept {
    FragmentPtr copy = take_max(Purpose::control);
    if (copy) {
      copy_bytes(copy->data(), head);
      copy_bytes(copy->data() + head.size(), tail);
      copy->resize(head.size() + tail.size());
    }
    return copy;
  }

  /// Whether layers that hold fragments only to avoid a copy should release them.
  [[nodiscard]] bool low() const noexcept { return max_.available() < low_mark_; }
  /// Whether only the reserve is left.
  [[nodiscard]] bool exhausted() const noexcept { return max_.available() <= reserve; }
  [[nodiscard]] std::size_t in_use() const noexcept {
    return max_.capacity() - max_.available() + eager_.capacity() - eager_.available() +
           user_.capacity() - user_.available();
  }
  /// These two count max fragments.
  [[nodiscard]] std::size_t capacity() const noexcept { return max_.capacity(); }
  [[nodiscard]] std::size_t available() const noexcept { return max_.available(); }
  [[nodiscard]] bool on_hugepages() const noexcept { return max_.on_hugepages(); }
  /// The memory that holds all max fragments, for registering with a device.
  [[nodiscard]] MutableBytes frame_memory() const noexcept { return max_.memory(); }
  /// What ports receive into.
  [[nodiscard]] rte_mempool* receive_pool() const noexcept { return max_.mempool(); }

 private:
  FragmentPool(const PoolSizes& sizes, std::optional<int> nic_node)
      : max_(sizes.frames + sizes.held_by_ports, RTE_PKTMBUF_HEADROOM + sizes.frame_capacity,
             sizes.for_ports, nic_node),
        eager_(small_fragments(sizes), RTE_PKTMBUF_HEADROOM + eager_capacity, sizes.for_ports,
               nic_node),
        user_(small_fragments(sizes), 0, sizes.for_ports, nic_node),
        low_mark_(sizes.frames / 2) {}

  static std::size_t small_fragments(const PoolSizes& sizes) noexcept {
    return sizes.for_ports || sizes.for_sockets ? sizes.frames : 0;
  }
  static FragmentPtr take(MbufStack& stack, std::size_t leaving) noexcept {
    return stack.available() > leaving ? Fragment::adopt(stack.pop()) : nullptr;
  }

  MbufStack max_;
  MbufStack eager_;
  MbufStack user_;
  std::size_t low_mark_;
};

}  // namespace oriel::pools
