#include "pools/mbuf_stack.hpp"

#include <fmt/format.h>

#include <atomic>
#include <mutex>

#include "pools/eal.hpp"
#include "pools/fragment.hpp"

namespace oriel::pools {
namespace {

constexpr std::uint16_t private_size = sizeof(Fragment) - sizeof(rte_mbuf);

[[noreturn]] void refuse(std::size_t count) {
  throw Error(Errc::out_of_memory,
              fmt::format("no memory for a pool of {} frames; lower ORIEL_POOL_FRAMES. {}", count,
                          take_eal_log()));
}

void free_mempool(rte_mempool* mempool) {
  const std::lock_guard lock(control_plane());
  rte_mempool_free(mempool);
}

}  // namespace

[[gnu::noinline]] void MbufStack::release_chain(rte_mbuf* mbuf) noexcept {
  rte_mbuf* const rest = mbuf->next;
  if (const std::uint16_t references = rte_mbuf_refcnt_read(mbuf); references > 1) {
    rte_mbuf_refcnt_set(mbuf, static_cast<std::uint16_t>(references - 1));
  } else {
    mbuf->next = nullptr;
    mbuf->nb_segs = 1;
    release(mbuf);
  }
  release(rest);
}

int MbufStack::put(rte_mempool* mempool, void* const* objects, unsigned count) {
  MbufStack& stack = of(mempool);
  for (unsigned i = 0; i < count; ++i) stack.slots_[stack.available_++] = objects[i];
  return 0;
}

int MbufStack::get(rte_mempool* mempool, void** objects, unsigned count) {
  MbufStack& stack = of(mempool);
  if (count > stack.available_) return -ENOBUFS;
  for (unsigned i = 0; i < count; ++i) objects[i] = stack.slots_[--stack.available_];
  return 0;
}

void MbufStack::register_operations() {
  rte_mempool_ops operations{};
  fmt::format_to(operations.name, "oriel_stack");
  operations.alloc = [](rte_mempool*) { return 0; };
  operations.enqueue = put;
  operations.dequeue = get;
  operations.get_count = [](const rte_mempool* mempool) {
    return static_cast<unsigned>(of(mempool).available_);
  };
  if (rte_mempool_register_ops(&operations) < 0) {
    throw Error(Errc::wire_unavailable,
                "DPDK's table of mempool drivers is full; remove a librte-mempool driver");
  }
}

MbufStack::MbufStack(std::size_t count, std::size_t buffer_size, bool for_ports,
                     std::optional<int> nic_node)
    : slots_(count), nic_node_(nic_node) {
  for_ports ? fill_through_dpdk(buffer_size) : fill_alone(buffer_size);
}

// DPDK never sees this mempool. It only lets `release` find the stack from an mbuf.
void MbufStack::fill_alone(std::size_t buffer_size) {
  const std::size_t count = capacity();
  if (count == 0) return;
  const std::size_t stride = RTE_CACHE_LINE_ROUNDUP(sizeof(Fragment) + buffer_size);
  memory_ = Mapping::anonymous(sizeof(rte_mempool) + count * stride);
  if (memory_.bytes().empty()) refuse(count);
  auto* pool = new (memory_.bytes().data()) rte_mempool{};
  pool->pool_config = this;
  for (std::byte* at = memory_.bytes().data() + sizeof *pool; available_ < count; at += stride) {
    slots_[available_++] = at;
  }
  untouched_ = count;
  buffer_size_ = static_cast<std::uint16_t>(buffer_size);
}

[[gnu::noinline]] void MbufStack::construct(rte_mbuf* mbuf) noexcept {
  new (mbuf) rte_mbuf{};
  mbuf->pool = reinterpret_cast<rte_mempool*>(memory_.bytes().data());
  mbuf->buf_addr = reinterpret_cast<std::byte*>(mbuf) + sizeof(Fragment);
  mbuf->buf_len = buffer_size_;
  rte_mbuf_refcnt_set(mbuf, 1);
  --untouched_;
}

void MbufStack::fill_through_dpdk(std::size_t buffer_size) {
  const std::size_t count = capacity();
  start_eal();
  static std::once_flag registered;
  std::call_once(registered, register_operations);

  // af_xdp needs the objects in one virtually contiguous run, which becomes its UMEM. For a NIC
  // each object must be IOVA-contiguous, and mlx5 registers no other kind of pool.
  const unsigned flags = nic_node_ ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG;
  static std::atomic<unsigned> pools_made;
  const std::string name = fmt::format("oriel{}", pools_made++);
  mempool_ = {nullptr, free_mempool};
  const std::lock_guard lock(control_plane());
  mempool_.reset(rte_mempool_create_empty(name.c_str(), static_cast<unsigned>(count),
                                          static_cast<unsigned>(sizeof(Fragment) + buffer_size), 0,
                                          sizeof(rte_pktmbuf_pool_private),
                                          nic_node_.value_or(SOCKET_ID_ANY), flags));
  rte_mempool* pool = mempool_.get();
  if (pool == nullptr || rte_mempool_set_ops_byname(pool, "oriel_stack", this) != 0) refuse(count);

  rte_pktmbuf_pool_private layout{static_cast<std::uint16_t>(buffer_size), private_size, 0};
  rte_pktmbuf_pool_init(pool, &layout);
  if (!nic_node_) {
    memory_ = Mapping::for_devices((count + 1) *
                                   (pool->header_size + pool->elt_size + pool->trailer_size));
    const MutableBytes memory = memory_.bytes();
    if (memory.empty() ||
        rte_mempool_populate_iova(pool, reinterpret_cast<char*>(memory.data()),
                                  reinterpret_cast<rte_iova_t>(memory.data()), memory.size(),
                                  nullptr, nullptr) != static_cast<int>(count)) {
      refuse(count);
    }
  } else if (rte_mempool_populate_default(pool) != static_cast<int>(count)) {
    throw Error(Errc::out_of_memory,
                fmt::format("the hugepages ran out for a pool of {} frames; reserve enough for "
                            "every rank on this host (see 'oriel doctor'), or lower "
                            "ORIEL_POOL_FRAMES. {}",
                            count, take_eal_log()));
  }
  rte_mempool_obj_iter(pool, rte_pktmbuf_init, nullptr);
}

}  // namespace oriel::pools
