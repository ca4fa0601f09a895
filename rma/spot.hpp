// Some of an operation's bytes, where they lie in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "pools/shape.hpp"

namespace oriel::rma {

/// The shapes of an operation's three sides. Each is null where the memory is contiguous.
struct Shapes {
  std::shared_ptr<const pools::Shape> target;
  std::shared_ptr<const pools::Shape> operand;
  std::shared_ptr<const pools::Shape> result;
};

/// One side of an operation, from `position` on. `Byte` is `std::byte`, const or not.
template <class Byte>
struct BasicSpot {
  Byte* base = nullptr;
  const pools::Shape* shape = nullptr;
  std::uint64_t position = 0;

  [[nodiscard]] BasicSpot after(std::uint64_t bytes) const noexcept {
    return {base, shape, position + bytes};
  }
  void read(MutableBytes to) const noexcept {
    if (shape != nullptr) return shape->gather(base, position, to);
    copy_bytes(to.data(), {base + position, to.size()});
  }
  void write(Bytes from) const noexcept {
    if (shape != nullptr) return shape->scatter(base, position, from);
    copy_bytes(base + position, from);
  }
  /// Calls `visit(bytes, done)` for each stretch of the next `size` bytes, `done` bytes into them.
  template <class Visit>
  void for_each_stretch(std::size_t size, Visit visit) const {
    if (shape == nullptr) return visit(std::span(base + position, size), 0);
    shape->walk(position, size, [&](std::uint64_t offset, std::uint64_t at, std::uint64_t length) {
      visit(std::span(base + offset, length), at - position);
    });
  }
};

using Spot = BasicSpot<std::byte>;
using ConstSpot = BasicSpot<const std::byte>;

}  // namespace oriel::rma
