#include "api/layout.hpp"

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace oriel {
namespace {

/// Saturates, so that `Typemap::make` refuses an overflow wherever the figure matters.
std::uint64_t in_bytes(std::size_t elements, std::size_t unit) {
  std::uint64_t bytes = 0;
  const bool overflows = __builtin_mul_overflow(elements, unit, &bytes);
  return overflows ? std::numeric_limits<std::uint64_t>::max() : bytes;
}

std::shared_ptr<const detail::LayoutState> state_of(std::optional<datatype::Typemap> typemap) {
  if (!typemap) {
    throw Error(Errc::too_large,
                "the layout has more than 4,194,304 blocks, 8 levels of repetition or 2^63 bytes; "
                "check its counts and strides, or split it into several");
  }
  return std::make_shared<const detail::LayoutState>(detail::LayoutState{std::move(*typemap)});
}

}  // namespace

std::size_t Layout::size() const noexcept { return state_->typemap.size(); }

std::size_t Layout::extent() const noexcept { return state_->typemap.extent(); }

Layout Layout::of_blocks(std::span<const Block> blocks, std::size_t unit) {
  std::vector<datatype::Run> runs;
  runs.reserve(blocks.size());
  for (const Block& block : blocks) {
    runs.push_back({in_bytes(block.offset, unit), in_bytes(block.length, unit)});
  }
  return Layout(state_of(datatype::Typemap::make(std::move(runs), {})));
}

Layout Layout::with_repeat(std::size_t count, std::size_t stride, std::size_t unit) const {
  return Layout(state_of(state_->typemap.repeated({count, in_bytes(stride, unit)})));
}

}  // namespace oriel
