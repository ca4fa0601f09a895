// Memory from Oriel's allocator.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace oriel {

/// Owns zero-filled, page-aligned memory; see `Node::allocate`. It may outlive its node. Destroy
/// it, or assign to it, once no operation borrows the memory. No call waits or fails.
class Allocation {
 public:
  Allocation() noexcept = default;
  Allocation(Allocation&& other) noexcept
      : pages_(std::move(other.pages_)), bytes_(std::exchange(other.bytes_, {})) {}
  Allocation& operator=(Allocation other) noexcept {
    std::swap(pages_, other.pages_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }

  /// Lends the memory until its owner is destroyed. Empty by default, and after a move.
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }
  /// Likewise, as many whole elements as fit.
  template <class T>
  [[nodiscard]] std::span<T> as() const noexcept {
    static_assert(std::is_trivially_copyable_v<T>, "the elements are zero-filled, not constructed");
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

 private:
  friend class Node;

  std::shared_ptr<void> pages_;
  std::span<std::byte> bytes_;
};

}  // namespace oriel
