// Leaving a job or a service: waiting for the others, delivering what was sent, and closing.
#pragma once

#include <functional>
#include <optional>

#include "dataplane/messaging/node_core.hpp"

namespace oriel::dataplane {

/// Returns the outcome of the wait for the other ranks, which is skipped if there is no deadline.
/// `before_closing` runs under the engine, in the command that closes the connections.
Errc leave_and_close(NodeCore& node, std::optional<Deadline> deadline,
                     const std::function<void()>& before_closing);

}  // namespace oriel::dataplane
