// The boundary around code that uses files, streams or other libraries.
#pragma once

#include "base/file_size_limit.hpp"
#include "base/heap.hpp"

namespace oriel::base {

/// For use in a `catch` block. Rethrows the standard library's allocation and file system
/// exceptions as `Error`, and anything else unchanged.
[[noreturn]] void rethrow_as_error();

/// Runs `work` and returns its result. Any limit on memory, descriptors or file size comes out as
/// an `Error`. `work` may not use the heap reserve, so each of its allocations can throw. This
/// makes system calls, and is not for a fast path.
template <class Work>
auto call_system(Work work) {
  const ReserveScope scope(UseReserve::never);
  const FileSizeSignalGuard guard;
  try {
    return work();
  } catch (...) {
    rethrow_as_error();
  }
}

}  // namespace oriel::base
