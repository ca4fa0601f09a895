// A position in one of an operation's buffers, which may be contiguous or follow a typemap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "datatype/typemap.hpp"

namespace oriel::rma {

/// The typemaps of an operation's three sides. Each is null where the memory is contiguous.
struct Typemaps {
  std::shared_ptr<const datatype::Typemap> target;
  std::shared_ptr<const datatype::Typemap> operand;
  std::shared_ptr<const datatype::Typemap> result;
};

/// `position` counts the operation's bytes as if they were packed. `Byte` may be const.
template <class Byte>
struct BasicCursor {
  Byte* base = nullptr;
  const datatype::Typemap* typemap = nullptr;
  std::uint64_t position = 0;

  [[nodiscard]] BasicCursor after(std::uint64_t bytes) const noexcept {
    return {base, typemap, position + bytes};
  }
  void read(MutableBytes to) const noexcept {
    if (typemap != nullptr) return typemap->gather(base, position, to);
    copy_bytes(to.data(), {base + position, to.size()});
  }
  void write(Bytes from) const noexcept {
    if (typemap != nullptr) return typemap->scatter(base, position, from);
    copy_bytes(base + position, from);
  }
  /// Calls `visit(block, done)` for each contiguous block of the next `size` bytes. `done` counts
  /// the bytes before it.
  template <class Visit>
  void for_each_block(std::size_t size, Visit visit) const {
    if (typemap == nullptr) return visit(std::span(base + position, size), 0);
    typemap->walk(position, size,
                  [&](std::uint64_t offset, std::uint64_t at, std::uint64_t length) {
                    visit(std::span(base + offset, length), at - position);
                  });
  }
};

using Cursor = BasicCursor<std::byte>;
using ConstCursor = BasicCursor<const std::byte>;

}  // namespace oriel::rma
