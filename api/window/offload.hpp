// The memory of a window that Oriel allocates, and the dataplane's serving of it.
#pragma once

#include <optional>

#include "api/state.hpp"

namespace oriel::detail {

/// Whether a dataplane is to serve this host's parts, if Oriel allocates them.
bool is_for_dataplane(const WindowState& window);
/// Gives this rank's part `count` zero-filled elements.
std::optional<Error> allocate_part(WindowState& window, std::size_t count);

// These need the engine, and do nothing unless the part is for a dataplane to serve.

/// Once the part has its key, and again when its credit changes.
void lodge(const WindowState& window);
void unlodge(const WindowState& window);

}  // namespace oriel::detail
