// What a rank and an `oriel logger` say to each other, and the call by which the command runs one.
#pragma once

#include <functional>
#include <oriel/node.hpp>
#include <string>

namespace oriel::detail {

/// The tags. Each request gets one reply.
enum class LoggerTag : Tag {
  open = 1,  ///< A log's name. The reply has its `NumberedDeterminant`s. Any earlier writer is shut
             ///< out.
  append,    ///< `Determinant`s.
  drop,      ///< The first number and the end, as 64 bits each.
  erase,
  done,     ///< A reply.
  refused,  ///< A reply, with the reason as text.
};

/// Serves the node's clients until the descriptor `stop` can be read. It is exported for the
/// `oriel` command of this release alone.
ORIEL_API void run_logger(Node& node, const std::string& directory, int stop);

}  // namespace oriel::detail
