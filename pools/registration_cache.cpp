#include "pools/registration_cache.hpp"

namespace oriel::pools {

// Only a writable pin is cached. A read-only one may hold the shared zero page, which the program's
// next store replaces.
Pin RegistrationCache::lease(Bytes memory, Use use) {
  if (Pin found = find(memory)) return found;

  // Watched before it is pinned, so that no change falls between the two.
  auto entry = std::make_unique<Entry>();
  UnmapWatch* watch = memory.size() <= capacity_ ? UnmapWatch::instance() : nullptr;
  if (watch != nullptr && watch->add(entry->range, memory)) entry->watch = watch;
  return with_room([&] {
    Pin pin = pinner_(memory, Use::write);
    if (!pin) return use == Use::read ? pinner_(memory, use) : nullptr;
    entry->pin = pin;
    if (entry->watch != nullptr && watch->is_private(entry->range)) insert(std::move(entry));
    return pin;
  });
}

Pin RegistrationCache::find(Bytes memory) {
  // Explicit registrations may overlap, so the nearest is not the only one that could cover it.
  for (auto kept = kept_.upper_bound(memory.data()); kept != kept_.begin();) {
    const Pin& pin = (--kept)->second;
    if (pin->holds(memory)) return pin;
    if (pin->offset_of(memory.data()) >= largest_kept_) break;
  }
  const auto after = entries_.upper_bound(memory.data());
  if (after == entries_.begin()) return nullptr;
  Entry& entry = *std::prev(after)->second;
  if (!entry.pin->holds(memory) || !entry.watch->is_intact(entry.range)) return nullptr;
  by_use_.splice(by_use_.end(), by_use_, by_use_.iterator_to(entry));
  return entry.pin;
}

void RegistrationCache::insert(std::unique_ptr<Entry> entry) {
  const Bytes memory = entry->pin->memory;
  evict(memory.data());
  for (auto next = by_use_.begin(); next != by_use_.end();) {
    const Entry& old = *next++;
    if (old.range.has_changed) evict(old.pin->memory.data());
  }
  while (entries_.size() >= most_entries || bytes_ + memory.size() > capacity_) {
    evict(by_use_.front().pin->memory.data());
  }
  by_use_.push_back(*entries_.emplace(memory.data(), std::move(entry)).first->second);
  bytes_ += memory.size();
}

void RegistrationCache::evict(const std::byte* start) {
  if (const auto gone = entries_.extract(start)) bytes_ -= gone.mapped()->pin->memory.size();
}

std::shared_ptr<void> RegistrationCache::keep(MutableBytes memory) {
  Pin pin = with_room([&] { return pinner_(memory, Use::write); });
  if (!pin) return nullptr;
  largest_kept_ = std::max(largest_kept_, memory.size());
  const auto kept = kept_.emplace(memory.data(), std::move(pin));
  return {memory.data(), [this, kept](void*) { kept_.erase(kept); }};
}

}  // namespace oriel::pools
