#include "rma/lock/reader_backoff.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace oriel::rma {
namespace {

bool is_in_free_phase(Duration age) noexcept {
  constexpr Duration first_phase = 8 * ReaderBackoff::first_limit;
  return std::bit_width(static_cast<std::uint64_t>(age / first_phase)) % 2 == 1;
}

}  // namespace

void ReaderBackoff::note_overtaking(Rank target) noexcept {
  const auto known = std::ranges::find(parts_, target, &Overtaken::target);
  known != parts_.end() ? void(known->is_recent = true) : parts_.push_back({target});
}

std::optional<Rank> ReaderBackoff::part_to_wait_at(Time now) noexcept {
  std::optional<Rank> first;
  for (Overtaken& part : parts_) {
    // A long gap at most doubles the age, since the writer may have been served meanwhile.
    part.age += std::min(now - part.aged_at.value_or(now), part.age + first_limit);
    part.aged_at = now;
    if (!part.is_recent || is_in_free_phase(part.age)) continue;
    if (!part.backoff_end) part.backoff_end = now + std::max(first_limit, part.age / 4);
    if (now >= *part.backoff_end) {
      part.is_recent = false;
      part.backoff_end.reset();
    } else if (!first) {
      first = part.target;
    }
  }
  return first;
}

}  // namespace oriel::rma
