#include "collective/algorithms/plan.hpp"

#include "collective/algorithms/planner.hpp"

namespace oriel::collective {

Subgroup Planner::all_but_root() {
  const std::span<Rank> ranks = schedule_.table<Rank>(all_.size - 1);
  for (int i = 0; i < all_.size - 1; ++i) ranks[i] = all_.at(root_ + 1 + i);
  return {all_.size - 1, all_.wrap(all_.index - root_ - 1), ranks};
}

PipelineStage Planner::stage_in(const Tree& tree) const noexcept {
  PipelineStage stage{{}, {}, all_.size};
  if (tree.self.first > 0) stage.from = tree.rank_at(tree.self.first - 1);
  if (tree.self.first + 1 < all_.size) stage.to = tree.rank_at(tree.self.first + 1);
  return stage;
}

void plan(Schedule& schedule, const Topology& topology, const Arguments& arguments,
          OnWrongSize on_wrong_size) {
  using Kind = Arguments::Kind;
  Planner planner(schedule, topology, arguments);
  switch (arguments.kind) {
    case Kind::barrier:
      return planner.barrier();
    case Kind::broadcast:
      return planner.broadcast();
    case Kind::gather:
      return planner.gather();
    case Kind::scatter:
      return planner.scatter();
    case Kind::allgather:
      return planner.allgather();
    case Kind::alltoall:
      return arguments.has_counts() ? planner.alltoallv(on_wrong_size) : planner.alltoall();
    case Kind::scan:
    case Kind::exclusive_scan:
      return planner.scan(arguments.kind == Kind::exclusive_scan);
    case Kind::reduce:
      planner.reduce();
      break;
    case Kind::allreduce:
      planner.allreduce(arguments.output.bytes());
      break;
    case Kind::reduce_scatter:
      planner.reduce_scatter();
      break;
  }
  if (topology.membership().size == 1) schedule.make_boolean(arguments.output.bytes());
}

}  // namespace oriel::collective
