// Temporary buffers for messages whose memory is not contiguous.
#pragma once

#include <fmt/core.h>

#include "base/private_copy.hpp"
#include "dataplane/messaging/errors.hpp"
#include "datatype/typemap.hpp"

namespace oriel::dataplane {

/// Throws `out_of_memory`.
inline base::HeapBytes packing_buffer(std::size_t size) {
  base::HeapBytes packed = base::private_copy({}, size);
  if (!packed) raise(Errc::out_of_memory, fmt::format("packing a layout of {} bytes", size));
  return packed;
}

/// Call it outside the engine, so that other threads can go on meanwhile.
inline base::HeapBytes pack(Bytes data, const datatype::Typemap& typemap) {
  base::HeapBytes packed = packing_buffer(typemap.size());
  typemap.gather(data.data(), 0, {packed.get(), typemap.size()});
  return packed;
}

}  // namespace oriel::dataplane
