// A concurrent map from the host's handles to the layer's state for them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

namespace oriel::mpi {

/// Any thread may use it. Finding a handle that was used recently takes two loads and no lock.
template <class Handle, class T>
class HandleTable {
 public:
  /// Null if there is none.
  [[gnu::always_inline]] T* find(Handle handle) {
    Entry* entry = recent_[hash(handle)].load(std::memory_order_acquire);  // pairs with `search`
    if (entry != nullptr && entry->handle.load(std::memory_order_acquire) == handle) [[likely]]
      return entry->get();
    return search(handle);
  }

  /// Like `try_emplace`: returns the stored value, and whether it was inserted.
  std::pair<T*, bool> add(Handle handle, T&& value) {
    const std::lock_guard lock(mutex_);
    if (const auto found = all_.find(handle); found != all_.end())
      return {found->second->get(), false};
    if (free_.empty()) free_.push_back(&entries_.emplace_back());
    Entry* entry = all_[handle] = free_.back();
    free_.pop_back();
    entry->value.emplace(std::move(value));
    entry->handle.store(handle, std::memory_order_release);  // pairs with `find`
    return {entry->get(), true};
  }

  /// Call it before the host can reuse the handle.
  void erase(Handle handle) {
    std::optional<T> removed;  // destroyed without the lock
    const std::lock_guard lock(mutex_);
    const auto found = all_.find(handle);
    if (found == all_.end()) return;
    Entry* entry = found->second;
    all_.erase(found);
    Entry* expected = entry;
    recent_[hash(handle)].compare_exchange_strong(expected, nullptr);
    entry->handle.store({}, std::memory_order_relaxed);
    removed.emplace(std::move(*entry->get()));
    entry->value.reset();
    free_.push_back(entry);
  }

 private:
  /// Entries are recycled but never freed, since a thread that looks for another handle may still
  /// be reading it.
  struct Entry {
    T* get() noexcept { return &*value; }

    std::atomic<Handle> handle{};
    std::optional<T> value;
  };

  static std::size_t hash(Handle handle) noexcept {
    constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;
    return std::hash<Handle>()(handle) * golden_ratio >> 56;
  }

  [[gnu::noinline, gnu::cold]] T* search(Handle handle) {
    const std::lock_guard lock(mutex_);
    const auto found = all_.find(handle);
    if (found == all_.end()) return nullptr;
    recent_[hash(handle)].store(found->second, std::memory_order_release);
    return found->second->get();
  }

  std::array<std::atomic<Entry*>, 256> recent_{};
  std::mutex mutex_;
  std::unordered_map<Handle, Entry*> all_;
  std::deque<Entry> entries_;
  std::vector<Entry*> free_;
};

/// Holds a global that is never destroyed, since a program may call MPI as it exits.
template <class T>
union NoDestructor {
  NoDestructor() : value() {}
  ~NoDestructor() {}  // NOLINT(modernize-use-equals-default): that would delete it

  T* operator->() noexcept { return &value; }
  T& operator*() noexcept { return value; }

  T value;
};

}  // namespace oriel::mpi
