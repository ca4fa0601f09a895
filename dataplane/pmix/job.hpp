// The job that `mpirun` or `srun` has started, as its PMIx server tells of it.
#pragma once

#include <cstdint>
#include <oriel/types.hpp>
#include <string>
#include <vector>

#include "pools/basics.hpp"

namespace oriel::dataplane::pmix {

struct Job {
  Rank rank = 0;
  int size = 1;
  std::string key;        ///< Made by rank 0.
  std::string directory;  ///< The launcher's own for this job, on this host.
};

/// The first call waits for all ranks, and the process then stays PMIx's client until it exits.
/// Throws `bad_option` or `peer_unreachable`.
const Job& join(Time deadline);

/// Counts from 1. All ranks hold the same meetings, in the same order. Waits for the last one to
/// end, since launchers confuse two at once. Throws `peer_unreachable`.
std::uint64_t next_meeting(Time deadline);
/// Gives the others this rank's line, unless it has given one for that meeting. Never waits.
void tell(std::uint64_t meeting, const std::string& line);
/// Every rank's line, after `tell`. Throws `peer_unreachable`.
std::vector<std::string> hear(std::uint64_t meeting, Time deadline);

}  // namespace oriel::dataplane::pmix
