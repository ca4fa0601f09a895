// Shared memory segments: sealed memfds, which are shared by passing a descriptor and leave no name
// behind in the file system.
#pragma once

#include <cstddef>

#include "base/descriptor.hpp"

namespace oriel::pools {

// Each function reports a refusal by an empty descriptor or false, with the cause in `errno`.

/// A zero-filled and committed segment. Its size is sealed, so no holder can make another's mapping
/// fault. `name` only labels it in /proc.
base::Descriptor make_segment(const char* name, std::size_t size) noexcept;

/// The same, but the owner must `commit` each range before it is used.
base::Descriptor make_uncommitted_segment(const char* name, std::size_t size) noexcept;

/// Makes sure that touching a range cannot raise SIGBUS. That can happen only under strict
/// overcommit, where the kernel charges a memfd page by page, so there this allocates the pages.
/// Under the other policies the range stays sparse.
[[nodiscard]] bool commit(const base::Descriptor& segment, std::size_t offset,
                          std::size_t size) noexcept;

}  // namespace oriel::pools
