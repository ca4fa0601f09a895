// For a rank that meets its job again and again, each time as a new `Member` under the same seat.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "pools/doorbell.hpp"
#include "pools/mapping.hpp"

namespace oriel::dataplane {

struct Reunion {
  std::uint64_t meeting = 0;
  /// Ends the wait for the other ranks, with `peer_lost`.
  std::function<bool()> is_called_off;
  /// For the wires' handshakes, once all ranks have come. They may not notice a rank's death.
  Duration patience{};

  std::string greeting;                ///< One line, for all ranks.
  std::vector<std::string> greetings;  ///< Theirs, once they have met.

  // The seat's threads sleep on one of these without the engine, so each stays where it is.
  pools::Doorbell doorbell;
  pools::Mapping rings;
};

}  // namespace oriel::dataplane
