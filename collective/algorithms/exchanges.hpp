// Algorithms in which every member of a subgroup both sends and receives. Each takes any number.
#pragma once

#include <optional>

#include "collective/algorithms/blocks.hpp"
#include "collective/algorithms/topology.hpp"

namespace oriel::collective {

/// A barrier: in round k each member signals the one 2^k ahead.
void disseminate(Schedule& schedule, const Subgroup& subgroup);
/// The same rounds, after which all members fail if any two have calls that differ.
void agree_on_calls(Schedule& schedule, const Subgroup& subgroup);

/// Recursive doubling: one exchange of all the values in each round. It keeps the members' order.
void allreduce_by_doubling(Schedule& schedule, const Subgroup& subgroup, MutableBytes values);
/// An inclusive scan: in round k each member passes its result so far to the one 2^k ahead.
void scan_by_doubling(Schedule& schedule, const Subgroup& subgroup, MutableBytes values);

/// Which blocks of a buffer belong to each member of a subgroup.
struct Shares {
  const Blocks& blocks;
  std::span<const Rank> order{};  ///< The first member's blocks come first. Empty for 0, 1, 2...
  int blocks_each = 1;
};
/// With either, a member receives every share but one, once.
enum class Rounds {
  doubling,  ///< Bruck's algorithm, in a logarithmic number. A member sends its own share in each.
  ring,      ///< One round for each other member, and only between neighbours.
};

/// Each share lands in place in `data`. This member's is there already, unless it is given as
/// `own`, which is one block and lies outside `data`.
void allgather_shares(Schedule& schedule, const Subgroup& subgroup, const Shares& shares,
                      Rounds rounds, MutableBytes data, std::optional<Bytes> own = {});
/// The same rounds backwards, which leave each member's share reduced and the rest of `values`
/// spoilt. The reduction must commute.
void reduce_shares(Schedule& schedule, const Subgroup& subgroup, const Shares& shares,
                   Rounds rounds, MutableBytes values);
/// A reduce-scatter in which each block goes straight to its member. It keeps the members' order,
/// and writes nothing but `result`, last of all.
void reduce_pairwise(Schedule& schedule, const Subgroup& subgroup, const Blocks& blocks,
                     Bytes values, MutableBytes result);
/// The same for blocks of any sizes. Members with short blocks reduce pieces of the long ones, so
/// that none receives more than the one with the shortest has to send.
void reduce_pairwise_balanced(Schedule& schedule, const Subgroup& subgroup, const Blocks& blocks,
                              Bytes values, MutableBytes result, std::size_t element_size);

/// Bruck's all-to-all of equal blocks, in place: a block makes one hop for each bit of its
/// distance.
void alltoall_by_doubling(Schedule& schedule, const Subgroup& subgroup, MutableBytes data);

/// Calls `add(distance)` for each other member, to add the messages that go straight to or from the
/// one at that distance. Only a few are under way at once, so that no rank is flooded.
template <class Add>
void for_each_distance(Schedule& schedule, const Subgroup& subgroup, Add add) {
  constexpr int at_once = 32;
  for (int distance = 1; distance < subgroup.size; ++distance) {
    add(distance);
    if (distance % at_once == 0) schedule.wait();
  }
  schedule.wait();
}

}  // namespace oriel::collective
