// The `oriel logger` process: it keeps the determinants of any number of jobs' ranks.
#pragma once

#include <string>

#include "dataplane/messaging/node_core.hpp"

namespace oriel::dataplane {

/// Serves the clients of the server `node` until the descriptor `stop` can be read.
void serve_as_logger(NodeCore& node, const std::string& directory, int stop);

}  // namespace oriel::dataplane
