// What a program asks for when it attaches, checked.
#pragma once

#include <cstdint>
#include <string>

#include "dataplane/config.hpp"
#include "dataplane/conversation.hpp"

namespace oriel::dataplane {

struct Application {
  /// Throws as `Conversation` does, or `bad_option`.
  static Application hear(const Conversation& program);

  Config config;  ///< With only what a wire and a transport need.
  std::uint64_t meeting = 1;
  std::string meeting_place;
};

}  // namespace oriel::dataplane
