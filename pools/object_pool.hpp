// Pooled requests and other small objects that the fast path must not allocate.
#pragma once

#include <array>
#include <cstddef>
#include <forward_list>
#include <utility>

namespace oriel::pools {

/// Objects are constructed once, a slab at a time, and keep their address and their state until the
/// pool is destroyed: whoever acquires one sets the fields that matter. Both the slabs and the free
/// objects are linked, so however large the pool is, growing it takes one small allocation.
template <class T>
class ObjectPool {
 public:
  T& acquire() {
    if (free_ == nullptr) [[unlikely]]
      grow();
    ++in_use_;
    return std::exchange(free_, free_->next_free)->object;
  }

  void release(T& object) noexcept {
    --in_use_;
    push_free(reinterpret_cast<Slot&>(object));
  }

  /// Visits every object, acquired or not.
  template <class Visit>
  void for_each(Visit visit) {
    for (auto& slab : slabs_) {
      for (Slot& slot : slab) visit(slot.object);
    }
  }

  [[nodiscard]] std::size_t in_use() const noexcept { return in_use_; }

 private:
  struct Slot {
    T object;  // first, so that it has the slot's address
    Slot* next_free;
  };

  void push_free(Slot& slot) noexcept { slot.next_free = std::exchange(free_, &slot); }

  [[gnu::noinline]] void grow() {
    auto& slab = slabs_.emplace_front();
    for (auto slot = slab.rbegin(); slot != slab.rend(); ++slot) push_free(*slot);
  }

  std::forward_list<std::array<Slot, 64>> slabs_;
  Slot* free_ = nullptr;
  std::size_t in_use_ = 0;
};

}  // namespace oriel::pools
