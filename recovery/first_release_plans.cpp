#include "recovery/first_release_plans.hpp"

#include "collective/algorithms/exchanges.hpp"
#include "collective/algorithms/trees.hpp"

namespace oriel::recovery {
namespace {

// Bruck's algorithm with one message in each round, from a buffer that starts with the own block.
void allgather_rotated(collective::Schedule& schedule, const collective::Subgroup& all, Bytes mine,
                       MutableBytes result) {
  const std::size_t block = mine.size();
  const MutableBytes rotated = schedule.scratch(result.size());
  schedule.copy(rotated.first(block), mine);
  for (int have = 1; have < all.size; have *= 2) {
    const std::size_t size = block * std::min(have, all.size - have);
    schedule.exchange(all.ahead(-have), rotated.first(size), all.ahead(have),
                      rotated.subspan(block * have, size));
  }
  const std::size_t before_own = block * all.index;
  schedule.copy(result.first(before_own), rotated.last(before_own));
  schedule.copy(result.subspan(before_own), rotated.first(result.size() - before_own));
}

}  // namespace

bool plan_as_first_release(collective::Schedule& schedule, collective::GroupMembership self,
                           const collective::Arguments& arguments) {
  using Kind = collective::Arguments::Kind;
  if (arguments.has_counts() || self.size == 1) return false;
  const collective::Topology one_level(self);
  const collective::Tree tree(one_level, arguments.root);
  const MutableBytes output = arguments.output.bytes();
  switch (arguments.kind) {
    case Kind::barrier:
      disseminate(schedule, one_level.all());
      return true;
    case Kind::allreduce:
      reduce_up(schedule, tree, output);
      [[fallthrough]];
    case Kind::broadcast:
      broadcast_down(schedule, tree, output);
      return true;
    case Kind::allgather:
      allgather_rotated(schedule, one_level.all(), arguments.input.bytes(), output);
      return true;
    default:
      return false;
  }
}

}  // namespace oriel::recovery
