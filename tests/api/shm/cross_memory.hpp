// Watches and forbids this process's use of cross-memory attach.
#pragma once

#include <cstddef>

namespace oriel::test {

/// What `process_vm_readv` has copied into the first buffer of its calls, and how often it failed.
std::size_t bytes_read_across() noexcept;
std::size_t reads_refused() noexcept;

/// From now on the kernel answers all of this process's threads with EPERM.
void forbid_cross_memory_attach();
/// Whether one of this process's children can read another.
bool has_cross_memory_attach();

}  // namespace oriel::test
