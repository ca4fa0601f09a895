// The cores that pinned engines run on.
#pragma once

#include <string_view>
#include <vector>

namespace oriel::dataplane {

/// The cores in a list such as `2-5,8`. Throws `bad_option`, naming `what`, unless this process may
/// pin a thread to each. That does not depend on the calling thread's own affinity.
std::vector<int> parse_cores(std::string_view what, std::string_view list);

/// Returns whether the kernel agreed.
bool pin_this_thread(int core) noexcept;

}  // namespace oriel::dataplane
