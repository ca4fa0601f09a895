#include "drivers/dpdk/dma_map.hpp"

#include <unistd.h>

#include <algorithm>
#include <boost/align/align_up.hpp>

namespace oriel::drivers::dpdk {

DmaMap::~DmaMap() {
  for (const auto& [end, run] : runs_) device_.unmap(run.pages.bytes(), run.device_address);
}

std::shared_ptr<void> DmaMap::pin(Bytes memory) {
  const std::uintptr_t page = ::getpagesize();
  const auto start = reinterpret_cast<std::uintptr_t>(memory.data());
  const Pages whole{boost::alignment::align_up(start, page), (start + memory.size()) / page * page};
  if (whole.start >= whole.end) return nullptr;

  unmap_unused();
  const auto registration = registrations_.insert(registrations_.end(), whole);
  std::shared_ptr<void> pin(&*registration, [this, registration](void*) { release(registration); });
  map_gaps(*registration);
  return pin;
}

void DmaMap::map_gaps(const Pages& registration) {
  for (std::uintptr_t at = registration.start; at < registration.end;) {
    const auto next = runs_.upper_bound(at);
    const std::uintptr_t taken = next == runs_.end() ? registration.end : next->second.pages.start;
    if (taken <= at) {
      at = next->first;
      continue;
    }
    const Pages gap{at, std::min(taken, registration.end)};
    runs_.emplace(gap.end, Run{gap, device_.map(gap.bytes()), &registration});
    at = gap.end;
  }
}

// An overlapping registration's frames may refer to a run. If it covers the whole run, it becomes
// the owner. Otherwise the run stays mapped until the NIC's queue has drained.
void DmaMap::release(std::list<Pages>::iterator registration) noexcept {
  for (auto& [end, run] : runs_) {
    if (run.owner != &*registration) continue;
    run.owner = nullptr;
    bool is_shared = false;
    for (const Pages& other : registrations_) {
      if (&other == &*registration || other.end <= run.pages.start || other.start >= end) continue;
      is_shared = true;
      if (other.start <= run.pages.start && other.end >= end) run.owner = &other;
    }
    if (is_shared && run.owner == nullptr) abandon(run.pages.bytes());
  }
  registrations_.erase(registration);
  unmap_unused();
}

// An acknowledged frame has been read. An abandoned one may still be queued, and a device that
// reads unmapped memory may stop for good. The kernel keeps pinned pages even if they are freed.
void DmaMap::unmap_unused() noexcept {
  const std::size_t unmapped = std::erase_if(runs_, [this](const auto& entry) {
    const Run& run = entry.second;
    if (run.owner != nullptr || (run.is_abandoned && !device_.has_sent(run.mark))) return false;
    device_.unmap(run.pages.bytes(), run.device_address);
    return true;
  });
  if (unmapped == 0) return;
  for (const Pages& registration : registrations_) {
    try {
      map_gaps(registration);  // it may have relied on those runs
    } catch (const Error&) {
      continue;  // what is not mapped is copied
    }
  }
}

DmaMap::Run* DmaMap::run_holding(Bytes piece) noexcept {
  const auto start = reinterpret_cast<std::uintptr_t>(piece.data());
  const auto found = runs_.upper_bound(start);
  if (found == runs_.end()) return nullptr;
  Run& run = found->second;
  return run.pages.start <= start && start + piece.size() <= run.pages.end ? &run : nullptr;
}

std::optional<std::uint64_t> DmaMap::device_address(Bytes piece) noexcept {
  const Run* run = run_holding(piece);
  if (run == nullptr || run->owner == nullptr) return std::nullopt;
  return run->device_address + (piece.data() - run->pages.bytes().data());
}

void DmaMap::abandon(Bytes piece) noexcept {
  if (Run* run = run_holding(piece)) {
    run->is_abandoned = true;
    run->mark = device_.mark();
  }
}

}  // namespace oriel::drivers::dpdk
