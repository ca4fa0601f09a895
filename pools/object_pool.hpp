// Pooled requests and other small objects that the fast path must not allocate.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

namespace oriel::pools {

/// Objects are made once, a slab at a time, and keep their address and their state until the pool
/// is destroyed: whoever acquires one sets the fields that matter.
template <class T>
class ObjectPool {
 public:
  T& acquire() {
    if (free_.empty()) [[unlikely]]
      grow();
    T* object = free_.back();
    free_.pop_back();
    return *object;
  }

  void release(T& object) noexcept { free_.push_back(&object); }

  [[nodiscard]] std::size_t in_use() const noexcept { return capacity() - free_.size(); }

 private:
  static constexpr std::size_t slab_size = 64;
  using Slab = std::array<T, slab_size>;

  [[nodiscard]] std::size_t capacity() const noexcept { return slabs_.size() * slab_size; }

  [[gnu::noinline]] void grow() {
    // Room for every object, so that `release` never allocates.
    if (free_.capacity() < capacity() + slab_size) free_.reserve(2 * capacity() + slab_size);
    Slab& slab = *slabs_.emplace_back(std::make_unique<Slab>());
    for (auto object = slab.rbegin(); object != slab.rend(); ++object) free_.push_back(&*object);
  }

  std::vector<std::unique_ptr<Slab>> slabs_;
  std::vector<T*> free_;
};

}  // namespace oriel::pools
