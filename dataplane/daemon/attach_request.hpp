// A client's first control message, parsed and checked.
#pragma once

#include <cstdint>
#include <string>

#include "dataplane/bootstrap/config.hpp"
#include "dataplane/bootstrap/control_socket.hpp"

namespace oriel::dataplane {

struct AttachRequest {
  /// Throws as `ControlSocket` does, or `bad_option`.
  static AttachRequest receive(const ControlSocket& control);

  Config config;  ///< Only the fields that a wire and a transport need are set.
  std::uint64_t generation = 1;
  std::string path_prefix;
};

}  // namespace oriel::dataplane
