// The entry point of `oriel logger`. It is exported for the `oriel` command of this release alone.
#pragma once

#include <oriel/node.hpp>
#include <string>

namespace oriel::detail {

/// Serves the node's clients until the descriptor `stop` can be read.
ORIEL_API void run_logger(Node& node, const std::string& directory, int stop);

}  // namespace oriel::detail
