#include "rma/mapped/host_segment.hpp"

#include <unistd.h>
#include <boost/align/align_up.hpp>

namespace oriel::rma {
namespace {

/// Two cache lines, since CPUs fetch them in pairs.
constexpr std::size_t apart = 128;

using boost::alignment::align_up;

}  // namespace

// The spin lock for atomics, and then the epochs' lock.
std::size_t HostSegment::control_size() const noexcept {
  return apart + align_up(InterprocessLock::size_for(slots_), apart);
}

std::optional<HostSegment> HostSegment::plan(std::span<const std::size_t> part_sizes,
                                             std::size_t slots, Packing packing) {
  constexpr std::size_t largest = std::size_t{1} << 62;
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  HostSegment segment;
  segment.slots_ = slots;
  segment.size_ = align_up(part_sizes.size() * segment.control_size(), page);
  for (const std::size_t size : part_sizes) {
    if (size > largest || segment.size_ > largest) return std::nullopt;
    segment.parts_.push_back({segment.size_, size});
    segment.size_ += packing == Packing::page_aligned ? align_up(size, page) : size;
  }
  return segment;
}

void HostSegment::bind(TargetRegion& region, std::size_t part, std::byte* base,
                       LocalProcess process) const noexcept {
  std::byte* control = base + part * control_size();
  region.memory = {base + parts_[part].offset, parts_[part].size};
  region.atomics.spin_lock = reinterpret_cast<RobustSpinLock::Word*>(control);
  region.atomics.process = process;
  region.lock.share({control + apart, slots_, process});
}

}  // namespace oriel::rma
