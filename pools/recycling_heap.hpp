// Memory for containers that come and go, so that they stop allocating once it is warm.
#pragma once

#include <memory_resource>
#include <new>

namespace oriel::pools {

/// Keeps small blocks that are freed, and gives them out again. For one thread at a time.
class RecyclingHeap {
 public:
  [[nodiscard]] std::pmr::polymorphic_allocator<> allocator() noexcept { return &pool_; }

 private:
  /// The standard's `new_delete_resource` calls `operator new` from within the C++ library, where
  /// a failure would not reach `base/heap.hpp`.
  class OwnNew final : public std::pmr::memory_resource {
    void* do_allocate(std::size_t size, std::size_t alignment) override {
      return ::operator new (size, std::align_val_t{alignment});
    }
    void do_deallocate(void* block, std::size_t /*size*/, std::size_t alignment) override {
      ::operator delete (block, std::align_val_t{alignment});
    }
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }
  };

  OwnNew upstream_;
  // Small chunks keep each allocation within what a full heap's reserve gives.
  std::pmr::unsynchronized_pool_resource pool_{
      {.max_blocks_per_chunk = 64, .largest_required_pool_block = 1024}, &upstream_};
};

}  // namespace oriel::pools
