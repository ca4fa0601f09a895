// Tells `oriel run` whether a rank left its job of its own accord, or because of another rank.
//
// The order in which processes exit does not show which failed first: a rank that gives up closes
// its connections at once, and its peers can fail and exit while it is still cleaning up. So each
// rank records when its program was last given a peer error before it began to leave, or if it was
// given none, when it began to leave. The launcher reads the records when ranks fail.
//
// A record is a symbolic link, `fates/RANK` in the job's directory, whose text is the reason's
// letter and the steady clock's count. Making one is atomic, and works with no descriptor to spare
// and under any file-size limit. Only `oriel run` makes that folder, so elsewhere nothing is
// recorded.
#pragma once

#include <oriel/error.hpp>

namespace oriel::dataplane {

inline constexpr const char* exit_records_folder = "fates";

enum class ExitReason : char { left = 'L', lost_peer = 'P' };

/// Whether the cause is another rank's death or departure.
constexpr bool is_peers_fault(Errc cause) noexcept {
  return cause == Errc::peer_lost || cause == Errc::peer_unreachable ||
         cause == Errc::link_failed || cause == Errc::group_broken || cause == Errc::owner_died;
}

/// A node has been made. If it is the process's only one, any earlier record is forgotten.
void record_joining() noexcept;
/// A node could not be made.
void record_failure_to_join(ExitReason reason) noexcept;
/// A node begins to leave. Call it once for each, before any peer can notice.
void record_leaving() noexcept;
/// The program is being given an error for which `is_peers_fault` holds.
[[gnu::cold]] void record_lost_peer() noexcept;

}  // namespace oriel::dataplane
