// Memory for containers that come and go, so that they stop allocating once it is warm.
#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <new>

#include "pools/object_pool.hpp"

namespace oriel::pools {

/// Pools blocks of up to the size of a `std::deque`'s, and starts with some. It takes no extended
/// alignment. The standard's pool resources will not do: libstdc++'s crash when the heap is full.
class RecyclingHeap final : public std::pmr::memory_resource {
 public:
  static constexpr std::size_t block_size = 512;

  RecyclingHeap() { blocks_.release(blocks_.acquire()); }

  [[nodiscard]] std::pmr::polymorphic_allocator<> allocator() noexcept { return this; }

 private:
  struct alignas(std::max_align_t) Block {
    std::array<std::byte, block_size> bytes;
  };

  void* do_allocate(std::size_t size, std::size_t /*alignment*/) override {
    return size <= sizeof(Block) ? &blocks_.acquire() : ::operator new(size);
  }
  void do_deallocate(void* block, std::size_t size, std::size_t /*alignment*/) override {
    size <= sizeof(Block) ? blocks_.release(*static_cast<Block*>(block)) : ::operator delete(block);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  ObjectPool<Block> blocks_;
};

}  // namespace oriel::pools
