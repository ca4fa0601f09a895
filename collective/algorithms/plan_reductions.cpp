// Plans the reductions and the scans.
#include "collective/algorithms/planner.hpp"

namespace oriel::collective {

// A very long reduction goes a slice at a time, which bounds its scratch memory.
template <class Plan>
void Planner::for_each_slice(MutableBytes values, Plan plan) {
  const std::size_t longest =
      std::max(8 * kibibyte * kibibyte, all_.size * std::max(64 * kibibyte, 16 * element_size_));
  const auto count = static_cast<int>((values.size() + longest - 1) / longest);
  const Blocks slices = Blocks::split(schedule_, count, values.size(), element_size_);
  for (int i = 0; i < count; ++i) {
    const Schedule::ScratchScope scope(schedule_);
    plan(slices.at(values, i));
  }
}

void Planner::reduce() {
  const Topology one_level(topology_.membership());
  const Keep keep = is_root() ? Keep::result : Keep::own;
  if (!is_long(output_.size())) {
    // Only a tree from rank 0 has its ranks in order.
    const Rank top = commutes_ ? root_ : 0;
    const Tree tree(uses_two_levels() ? topology_ : one_level, top);
    const MutableBytes values = is_root() || tree.children.empty() ? output_ : copy_of(output_);
    reduce_up(schedule_, tree, values);
    if (top != root_ && all_.index == top) schedule_.send(root_, values);
    if (top != root_ && is_root()) schedule_.receive(top, values);
    schedule_.wait();
  } else if (!commutes_) {
    reduce_in_rank_order(keep);
  } else if (topology_.has_two_levels() || all_.size <= 4) {
    const auto [nearer, further, ranks] = stage_in(Tree(topology_, root_));
    reduce_along(schedule_, {further, nearer, ranks}, output_, element_size_,
                 Incoming::on_the_right, keep);
  } else {
    for_each_slice(output_, [this](MutableBytes slice) { reduce_through_others(slice); });
  }
}

// A chain from the last rank reaches rank 0 in order, and the other way round. A root between them
// would receive from both sides, so there the chain starts at the root, runs down to rank 0, goes
// on from the rank above the root up to the last, and comes back. Every rank then receives once.
void Planner::reduce_in_rank_order(Keep keep) {
  const Rank last = all_.size - 1;
  const auto [below, above, ranks] = stage_in(Tree(Topology(topology_.membership()), 0));
  const bool runs_down = root_ == 0 || (root_ != last && all_.index <= root_);
  PipelineStage stage =
      runs_down ? PipelineStage{above, below, ranks} : PipelineStage{below, above, ranks};
  if (root_ != 0 && root_ != last) {
    if (all_.index == 0) stage.to = root_ + 1;
    if (all_.index == root_ + 1) stage.from = 0;
    if (all_.index == last) stage.to = root_;
    if (is_root()) return reduce_around(schedule_, {last, below, ranks}, output_, element_size_);
  }
  reduce_along(schedule_, stage, output_, element_size_,
               runs_down ? Incoming::on_the_right : Incoming::on_the_left, keep);
}

// The long broadcast backwards: the others reduce-scatter, and the root takes in each block once.
void Planner::reduce_through_others(MutableBytes values) {
  const Subgroup others = all_but_root();
  const Blocks blocks = Blocks::split(schedule_, others.size, values.size(), element_size_);
  if (is_root()) {
    const MutableBytes incoming = schedule_.scratch(values.size());
    for_each_distance(schedule_, all_, [&](int distance) {
      schedule_.receive(all_.ahead(distance), blocks.at(incoming, distance - 1));
    });
    return schedule_.combine(values, incoming);
  }
  const MutableBytes partial = copy_of(values);
  reduce_shares(schedule_, others, {blocks}, Rounds::doubling, partial);
  schedule_.send(root_, blocks.at(partial, others.index));
  schedule_.wait();
}

// When it is long, one rank computes each block and the others copy it, so all get the same bits.
void Planner::allreduce(MutableBytes values) {
  // Between two ranks one exchange moves no more bytes than two halves do. It only computes more.
  const bool is_one_exchange = all_.size == 2 && values.size() <= 64 * kibibyte;
  if (is_one_exchange) return allreduce_by_doubling(schedule_, all_, values);
  if (is_long(values.size())) {
    return for_each_slice(values, [this](MutableBytes slice) {
      const Blocks blocks = Blocks::split(schedule_, all_.size, slice.size(), element_size_);
      commutes_ ? reduce_blocks(blocks, slice)
                : reduce_pairwise(schedule_, all_, blocks, slice, blocks.at(slice, all_.index));
      allgather_blocks(blocks, slice);
    });
  }
  if (!uses_two_levels()) return allreduce_among(all_, values);
  const Tree host = Tree::within_host(topology_);
  reduce_up(schedule_, host, values);
  if (topology_.is_leader()) allreduce_among(topology_.leaders(), values);
  broadcast_down(schedule_, host, values);
}

// In a logarithmic number of steps. Twice as many are worth it once the values are no longer eager.
void Planner::allreduce_among(const Subgroup& subgroup, MutableBytes values) {
  if (values.size() <= eager_limit || !commutes_)
    return allreduce_by_doubling(schedule_, subgroup, values);
  const Blocks blocks = Blocks::split(schedule_, subgroup.size, values.size(), element_size_);
  reduce_shares(schedule_, subgroup, {blocks}, Rounds::doubling, values);
  allgather_shares(schedule_, subgroup, {blocks}, Rounds::doubling, values);
}

// `allgather_blocks` backwards.
void Planner::reduce_blocks(const Blocks& blocks, MutableBytes values) {
  if (topology_.has_equal_hosts() && !has_counts_) {
    const Subgroup cross_host = topology_.cross_host();
    reduce_shares(schedule_, topology_.local(),
                  {blocks, topology_.by_local_index(), cross_host.size}, Rounds::doubling, values);
    reduce_shares(schedule_, cross_host, {blocks, cross_host.ranks}, Rounds::doubling, values);
  } else {
    const Subgroup subgroup = topology_.by_host();
    reduce_shares(schedule_, subgroup, {blocks, subgroup.ranks}, rounds_for(blocks), values);
  }
}

// Pairwise, long values need no copy.
void Planner::reduce_scatter() {
  const Blocks blocks = blocks_for(arguments_.counts, output_.size());
  const bool are_long = is_long(input_.size());
  if (are_long && !commutes_ && has_counts_) {
    return reduce_pairwise_balanced(schedule_, all_, blocks, input_, output_, element_size_);
  }
  if (are_long && (!commutes_ || rounds_for(blocks) == Rounds::doubling)) {
    return reduce_pairwise(schedule_, all_, blocks, input_, output_);
  }
  const MutableBytes values = copy_of(input_);
  if (commutes_ && (are_long || !topology_.has_two_levels())) {
    reduce_blocks(blocks, values);
  } else {
    allreduce(values);
  }
  schedule_.copy(output_, blocks.at(values, all_.index));
}

// A short exclusive scan is an inclusive one whose results move up by one rank.
void Planner::scan(bool is_exclusive) {
  const Topology one_level(topology_.membership());
  const PipelineStage stage = stage_in(Tree(one_level, 0));
  if (all_.index == 0) schedule_.make_boolean(output_);
  if (is_long(output_.size())) {
    reduce_along(schedule_, stage, output_, element_size_, Incoming::on_the_left,
                 is_exclusive ? Keep::incoming : Keep::result);
  } else {
    topology_.has_two_levels() && topology_.is_in_rank_order()
        ? scan_through_hosts()
        : scan_by_doubling(schedule_, all_, output_);
    if (is_exclusive) {
      if (stage.to) schedule_.send(*stage.to, copy_of(output_));
      if (stage.from) schedule_.receive(*stage.from, output_);
      schedule_.wait();
    }
  }
  if (is_exclusive && all_.index == 0) schedule_.fill_with_identity(output_);
}

// Each host scans alone. Its last rank then has its total, and gives that to the next host's
// leader. Those leaders scan the totals, which gives each host the reduction over all before it.
void Planner::scan_through_hosts() {
  const Subgroup local = topology_.local();
  const Subgroup leaders = topology_.leaders();
  scan_by_doubling(schedule_, local, output_);
  if (local.index + 1 == local.size && leaders.index + 1 < leaders.size) {
    schedule_.send(leaders.ahead(1), output_);
  }
  if (leaders.index == 0) return schedule_.wait();
  const MutableBytes before = schedule_.scratch(output_.size());
  if (topology_.is_leader()) schedule_.receive(all_.ahead(-1), before);
  schedule_.wait();
  if (topology_.is_leader()) {
    scan_by_doubling(schedule_, {leaders.size - 1, leaders.index - 1, leaders.ranks.subspan(1)},
                     before);
  }
  broadcast_down(schedule_, Tree::within_host(topology_), before);
  schedule_.combine(before, output_);
  schedule_.copy(output_, before);
}

}  // namespace oriel::collective
