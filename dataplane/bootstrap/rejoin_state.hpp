// What a rank keeps under recovery, where it rejoins its job with a new `Runtime` at each restart.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/basics.hpp"

namespace oriel::dataplane {

struct RejoinState {
  std::uint64_t generation = 0;
  /// Polled while waiting for the other ranks. If it is true, joining fails with `peer_lost`.
  std::function<bool()> is_cancelled;
  /// For the wires' handshakes, which may not notice a rank's death, once all ranks have arrived.
  Duration handshake_timeout{};

  std::string payload;                     ///< One line that is sent to all ranks with the address.
  std::vector<std::string> peer_payloads;  ///< Each rank's, after the exchange.
};

}  // namespace oriel::dataplane
