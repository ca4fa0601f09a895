// Heap buffers whose size the program or a peer chose, so that failure is reported and not thrown.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "base/basics.hpp"

namespace oriel::base {

using HeapBytes = std::unique_ptr<std::byte[]>;  // NOLINT(modernize-avoid-c-arrays)

/// `size` bytes that begin with a copy of `start`, or null.
inline HeapBytes private_copy(Bytes start, std::size_t size) noexcept {
  HeapBytes bytes(new (std::nothrow) std::byte[size]);
  if (bytes) copy_bytes(bytes.get(), start);
  return bytes;
}

}  // namespace oriel::base
