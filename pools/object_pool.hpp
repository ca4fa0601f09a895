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
    if (free_count_ == 0) [[unlikely]]
      grow();
    return *free_[--free_count_];
  }

  void release(T& object) noexcept { free_[free_count_++] = &object; }

  /// Visits every object, acquired or not.
  template <class Visit>
  void for_each(Visit visit) {
    for (const auto& slab : slabs_) {
      for (T& object : *slab) visit(object);
    }
  }

  [[nodiscard]] std::size_t in_use() const noexcept { return capacity() - free_count_; }

 private:
  static constexpr std::size_t slab_size = 64;
  using Slab = std::array<T, slab_size>;

  [[nodiscard]] std::size_t capacity() const noexcept { return slabs_.size() * slab_size; }

  [[gnu::noinline]] void grow() {
    // Room for every object, so that `release` never allocates.
    free_.resize(capacity() + slab_size);
    Slab& slab = *slabs_.emplace_back(std::make_unique<Slab>());
    for (auto object = slab.rbegin(); object != slab.rend(); ++object) release(*object);
  }

  std::vector<std::unique_ptr<Slab>> slabs_;
  std::vector<T*> free_;
  std::size_t free_count_ = 0;
};

}  // namespace oriel::pools
