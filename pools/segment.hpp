// Makes memory that processes share by passing a descriptor, and that has no name to leave behind.
#pragma once

#include <cstddef>

#include "base/descriptor.hpp"

namespace oriel::pools {

/// Zero-filled, and sealed at its size, so that no holder can make another's mapping fault. `name`
/// only labels it in /proc. Empty if the system refuses, with the cause in `errno`.
base::Descriptor make_segment(const char* name, std::size_t size) noexcept;

}  // namespace oriel::pools
