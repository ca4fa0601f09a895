// What a node has sent, received and refused.
#pragma once

#include <cstdint>

namespace oriel {

/// Totals since the node was made, except where a field says otherwise.
struct Counters {
  std::uint64_t frames_sent = 0;        ///< Of every kind, resends and acknowledgements included.
  std::uint64_t frames_received = 0;    ///< Addressed to this node, before they are checked.
  std::uint64_t frames_resent = 0;      ///< Sent again, because they seemed lost.
  std::uint64_t frames_attached = 0;    ///< Sent straight from the program's memory.
  std::uint64_t frames_reordered = 0;   ///< Arrived early and waited for their turn.
  std::uint64_t dropped_duplicate = 0;  ///< Had arrived before.
  std::uint64_t dropped_corrupt = 0;    ///< Failed the authentication tag, or the CRC.
  std::uint64_t dropped_malformed = 0;  ///< Broke the format of IPv4, UDP or Oriel.
  std::uint64_t dropped_foreign = 0;    ///< Were for another address, protocol or version.
  std::uint64_t dropped_wrong_key = 0;  ///< Had no valid token, or no proof of the job's key.
  std::uint64_t dropped_no_room = 0;    ///< Met a full port or an empty pool.
  std::uint64_t unexpected_bytes = 0;   ///< Held now, for messages that wait for a receive.
};

}  // namespace oriel
