// For a rank that meets its job again and again, each time as a new `Runtime` under the same
// executor.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/doorbell.hpp"
#include "pools/mapping.hpp"

namespace oriel::dataplane {

struct RejoinState {
  std::uint64_t generation = 0;
  /// Ends the wait for the other ranks, with `peer_lost`.
  std::function<bool()> is_cancelled;
  /// For the wires' handshakes, once all ranks have come. They may not notice a rank's death.
  Duration handshake_timeout{};

  std::string payload;                     ///< One line, for all ranks.
  std::vector<std::string> peer_payloads;  ///< Theirs, once they have met.

  // The executor's threads sleep on one of these without the engine, so each stays where it is.
  base::Doorbell doorbell;
  pools::Mapping rings;
};

}  // namespace oriel::dataplane
