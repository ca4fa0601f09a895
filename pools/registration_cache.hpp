// A cache of memory registrations, so that a buffer is not pinned anew for each transfer.
#pragma once

#include <functional>
#include <map>

#include "pools/memory_region.hpp"
#include "pools/unmap_watch.hpp"

namespace oriel::pools {

/// It caches only memory whose unmapping `UnmapWatch` can detect. Other memory is pinned for each
/// transfer.
class RegistrationCache {
 public:
  static constexpr std::size_t most_entries = 1024;

  enum class Use { read, write };
  using Pinner = std::function<Pin(Bytes, Use)>;

  /// `capacity` bounds the bytes that stay pinned between transfers.
  RegistrationCache(std::size_t capacity, Pinner pinner)
      : capacity_(capacity), pinner_(std::move(pinner)) {}

  /// A registration that covers `memory`, which must not be empty. Null if it cannot be pinned.
  [[nodiscard]] Pin lease(Bytes memory, Use use);
  /// Registers `memory` until the result is destroyed. Leases within it skip the check for
  /// unmapping. Null if it cannot be pinned.
  [[nodiscard]] std::shared_ptr<void> keep(MutableBytes memory);

  /// Calls `make_pin`. If that fails, the cache may have used up the memlock limit, so it is
  /// cleared and the call repeated.
  template <class MakePin>
  Pin with_room(MakePin make_pin) {
    Pin pin = make_pin();
    return pin || !clear() ? pin : make_pin();
  }
  /// Drops every entry, and returns whether there were any.
  bool clear() noexcept {
    bytes_ = 0;
    return !std::exchange(entries_, {}).empty();
  }

 private:
  struct Entry {
    ~Entry() {
      if (watch != nullptr) watch->remove(range);
    }

    UnmapWatch* watch = nullptr;
    UnmapWatch::Range range;
    Pin pin;
    base::ListHook by_use;
  };

  Pin find(Bytes memory);
  void insert(std::unique_ptr<Entry> entry);
  void evict(const std::byte* start);

  std::size_t capacity_;
  Pinner pinner_;
  std::multimap<const std::byte*, Pin> kept_;
  std::size_t largest_kept_ = 0;
  std::map<const std::byte*, std::unique_ptr<Entry>> entries_;
  base::List<Entry, &Entry::by_use> by_use_;  // the least recent first
  std::size_t bytes_ = 0;
};

}  // namespace oriel::pools
