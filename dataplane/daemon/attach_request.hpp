// What a program asks for when it attaches, checked.
#pragma once

#include <cstdint>
#include <string>

#include "dataplane/bootstrap/config.hpp"
#include "dataplane/bootstrap/control_socket.hpp"

namespace oriel::dataplane {

struct AttachRequest {
  /// Throws as `ControlSocket` does, or `bad_option`.
  static AttachRequest hear(const ControlSocket& program);

  Config config;  ///< With only what a wire and a transport need.
  std::uint64_t meeting = 1;
  std::string meeting_place;
};

}  // namespace oriel::dataplane
