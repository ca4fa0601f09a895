#include "drivers/dpdk/port_dma.hpp"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_memory.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "pools/eal.hpp"

namespace oriel::drivers::dpdk {
namespace {

/// Sizes by first address.
using AddressRanges = std::map<std::uint64_t, std::uint64_t>;

// All of a process's ports share one IOMMU domain. Never destroyed, since a node may be static.
AddressRanges& device_addresses_in_use() {
  static AddressRanges& ranges = *new AddressRanges;
  return ranges;
}

// Virtual addresses have 47 bits, but many IOMMUs translate only 39. So this takes the lowest free
// IOVA range above 4 GiB, below which interrupts and firmware have their windows, and outside the
// ranges that DPDK has reserved for its heap.
std::uint64_t choose_device_address(Bytes pages) {
  AddressRanges taken = device_addresses_in_use();
  rte_memseg_list_walk(
      [](const rte_memseg_list* list, void* ranges) {
        static_cast<AddressRanges*>(ranges)->emplace(
            reinterpret_cast<std::uintptr_t>(list->base_va), list->len);
        return 0;
      },
      &taken);
  // Keeping the offset within a hugepage lets the IOMMU use large pages too.
  const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(pages.data()) % RTE_PGSIZE_2M;
  std::uint64_t address = RTE_PGSIZE_4G + offset;
  for (const auto& [start, size] : taken) {
    if (address + pages.size() <= start) break;
    address = std::max(address, RTE_ALIGN_CEIL(start + size, RTE_PGSIZE_2M) + offset);
  }
  return address;
}

// DPDK maps and unmaps only memory in a memseg list, and has few lists for external memory. Neither
// VFIO nor mlx5 uses the list afterwards, so the memory is registered only during the call.
template <class Call>
int with_address_known(Bytes pages, Call call) {
  void* start = const_cast<std::byte*>(pages.data());
  const std::size_t page = ::getpagesize();
  const bool is_known = rte_mem_virt2memseg_list(start) != nullptr;
  if (!is_known && rte_extmem_register(start, page, nullptr, 0, page) != 0) return -1;
  const int result = call(start);
  if (!is_known) rte_extmem_unregister(start, page);
  return result;
}

}  // namespace

// DPDK 22.11 calls these two functions experimental, and has no others that reach mlx5.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

std::uint64_t PortDma::map(Bytes pages) {
  const std::lock_guard lock(pools::control_plane());
  pools::take_eal_log();
  const std::uint64_t address = choose_device_address(pages);
  if (with_address_known(pages, [&](void* start) {
        return rte_dev_dma_map(port_.device(), start, address, pages.size());
      }) != 0) {
    throw Error(
        Errc::cannot_pin,
        fmt::format("the NIC could not map {} KiB; raise the memlock limit (ulimit -l), pass "
                    "only writable memory, and hold at most 250 registrations. {}",
                    pages.size() >> 10, pools::take_eal_log()));
  }
  device_addresses_in_use().emplace(address, pages.size());
  return address;
}

void PortDma::unmap(Bytes pages, std::uint64_t device_address) noexcept {
  const std::lock_guard lock(pools::control_plane());
  const int result = with_address_known(pages, [&](void* start) {
    return rte_dev_dma_unmap(port_.device(), start, device_address, pages.size());
  });
  // DPDK reports success for an IOVA that is already mapped, so one that failed to unmap is never
  // reused.
  if (result == 0) device_addresses_in_use().erase(device_address);
}

#pragma GCC diagnostic pop

}  // namespace oriel::drivers::dpdk
