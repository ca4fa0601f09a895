#include "rma/lock/reader_backoff.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace oriel::rma {
namespace {

Duration limit_for(Duration age) noexcept { return std::max(ReaderBackoff::first_limit, age / 4); }

bool is_in_free_phase(Duration age) noexcept {
  constexpr Duration first_phase = 8 * ReaderBackoff::first_limit;
  return std::bit_width(static_cast<std::uint64_t>(age / first_phase)) % 2 == 1;
}

}  // namespace

void ReaderBackoff::note_overtaking(Rank target) noexcept {
  const auto known = std::ranges::find(parts_, target, &Overtaken::target);
  known != parts_.end() ? void(known->is_recent = true) : parts_.push_back({target});
}

std::optional<Rank> ReaderBackoff::part_to_probe(Time now, const LazyHolder* outer) noexcept {
  std::optional<Rank> first;
  for (Overtaken& part : parts_) {
    // A long gap at most doubles the age, since the writer may have been served meanwhile.
    part.age += std::min(now - part.aged_at.value_or(now), part.age + first_limit);
    part.aged_at = now;
    if (!part.is_recent || is_in_free_phase(part.age)) continue;
    if (!part.started_at) {
      part.started_at = now;
      part.limit = limit_for(part.age);
    }
    const Duration allowed = outer != nullptr
                                 ? std::min(part.limit, limit_for(*part.started_at - outer->since))
                                 : part.limit;
    if (now - *part.started_at < allowed) {
      first = first.value_or(part.target);
      continue;
    }
    if (outer != nullptr) outer->backoff->pause_until(*part.started_at + part.limit);
    part.is_recent = false;
    part.started_at.reset();
  }
  return first;
}

bool ReaderBackoff::is_pausing(Time now) noexcept {
  if (now >= resume_at_) resume_at_ = {};
  return resume_at_ != Time();
}

}  // namespace oriel::rma
