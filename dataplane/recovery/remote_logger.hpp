// The client through which a rank keeps its determinants at an `oriel logger`.
#pragma once

#include <memory>
#include <oriel/node.hpp>
#include <string>

#include "recovery/event_logger.hpp"

namespace oriel::dataplane {

/// It has a node of its own, so it may be called while the rank's engine is held. Throws
/// `log_failed`.
std::unique_ptr<recovery::EventLogger> connect_to_logger(const std::string& address,
                                                         const Options& options,
                                                         std::string log_name);

}  // namespace oriel::dataplane
