// Guards calls into libraries that abort when they run out of descriptors or memory.
#pragma once

#include <cstddef>

namespace oriel::pools {

/// Throws `out_of_memory`, naming `library`, unless the process could have 16 more descriptors and
/// `bytes` more memory. It keeps neither, so another thread may still take them.
void require_headroom(const char* library, std::size_t bytes = 0);

}  // namespace oriel::pools
