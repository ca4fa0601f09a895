// Each collective as one rank's list of steps, whose length is logarithmic in the group's size.
#pragma once

#include <optional>
#include <oriel/types.hpp>
#include <vector>

#include "base/basics.hpp"

namespace oriel::collective {

/// A send and a receive that run together. The next step starts when both are done.
struct Step {
  /// What is then done with `incoming`.
  enum class Then : std::uint8_t { keep, reduce, compare_calls };

  std::optional<Rank> to{};
  Bytes outgoing{};
  std::optional<Rank> from{};
  MutableBytes incoming{};
  Then then = Then::keep;
};

using Schedule = std::vector<Step>;

struct GroupMembership {
  Rank rank;
  int size;
};

// These append to `schedule`.

/// Dissemination: in round k each rank signals the one 2^k ahead.
void plan_barrier(Schedule& schedule, GroupMembership self);
/// A binomial tree.
void plan_broadcast(Schedule& schedule, GroupMembership self, Rank root, MutableBytes data);
/// A binomial tree towards rank 0.
void plan_reduce(Schedule& schedule, GroupMembership self, MutableBytes data, MutableBytes scratch);
/// Bruck's algorithm. `blocks` starts with this rank's, and ends up rotated so that it still does.
void plan_allgather(Schedule& schedule, GroupMembership self, MutableBytes blocks);

}  // namespace oriel::collective
