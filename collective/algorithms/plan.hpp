// Chooses each collective's algorithm, by its size and by how its ranks are spread over hosts.
#pragma once

#include "collective/algorithms/schedule.hpp"
#include "collective/algorithms/topology.hpp"

namespace oriel::collective {

/// Who must fail if two ranks of an `alltoallv` differ on the size of a block.
enum class OnWrongSize {
  receiver_fails,  ///< It can revoke the group.
  all_fail,
};

/// Appends this rank's part. The arguments have been checked. The choice depends only on what all
/// ranks agree on, so their schedules fit together.
void plan(Schedule& schedule, const Topology& topology, const Arguments& arguments,
          OnWrongSize on_wrong_size = OnWrongSize::receiver_fails);

/// Whether no rank can finish it before it has heard, at first or second hand, from all others.
constexpr bool synchronizes(Arguments::Kind kind) noexcept {
  using enum Arguments::Kind;
  return kind == barrier || kind == allgather || kind == allreduce || kind == alltoall ||
         kind == reduce_scatter;
}

}  // namespace oriel::collective
