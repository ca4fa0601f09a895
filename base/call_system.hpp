// The boundary around code that uses files, streams or other libraries.
#pragma once

#include "base/file_size_limit.hpp"
#include "base/heap.hpp"

namespace oriel::base {

/// For a `catch` block. Throws what the standard library threw at a limit as an `Error`, and
/// anything else as it is.
[[noreturn]] void rethrow_as_error();

/// Runs `work` and returns its result. Whichever limit it meets comes out as an `Error`, so it must
/// be safe to throw from any allocation. It makes system calls, and is not for a fast path.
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
