// `oriel logger`: a server that keeps the determinants of any number of jobs' ranks, and its
// client.
#pragma once

#include <memory>
#include <oriel/node.hpp>
#include <string>

#include "dataplane/messaging/node_core.hpp"
#include "recovery/event_logger.hpp"

namespace oriel::dataplane {

/// The tags of their messages. Each request gets one reply.
enum class LoggerTag : Tag {
  /// A log's name. The reply has its `NumberedDeterminant`s. Any earlier writer is shut out.
  open = 1,
  append,  ///< `Determinant`s.
  drop,    ///< The first number and the end, as 64 bits each.
  erase,
  done,     ///< A reply.
  refused,  ///< A reply, with the reason as text.
};

/// Serves the clients of the server `node` until the descriptor `stop` can be read.
void serve_as_logger(NodeCore& node, const std::string& directory, int stop);

/// The client has a node of its own, so it may be called while the rank's engine is held. Throws
/// `log_failed`.
std::unique_ptr<recovery::EventLogger> connect_to_logger(const std::string& address,
                                                         const Options& options,
                                                         std::string log_name);

}  // namespace oriel::dataplane
