// The one segment that holds a window's parts on one host, with their locks.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "rma/target/target_region.hpp"

namespace oriel::rma {

/// Where things lie in it: first a control block for each part, and then the parts. Every rank on
/// the host works this out alike. A new segment's zeros are free locks.
class HostSegment {
 public:
  enum class Packing { page_aligned, end_to_end };

  /// `slots` is one more than the highest slot among the parts' owners. Nothing if the sizes' sum
  /// is more than could be mapped.
  static std::optional<HostSegment> plan(std::span<const std::size_t> part_sizes, std::size_t slots,
                                         Packing packing);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Points `region` at a part and its two locks, in the segment mapped at `base`.
  void bind(TargetRegion& region, std::size_t part, std::byte* base,
            LocalProcess process) const noexcept;

 private:
  HostSegment() = default;

  [[nodiscard]] std::size_t control_size() const noexcept;

  std::vector<datatype::Run> parts_;
  std::size_t slots_ = 0;
  std::size_t size_ = 0;
};

}  // namespace oriel::rma
