// Plans the barrier, and the collectives that move data without combining it.
#include <functional>

#include "collective/algorithms/planner.hpp"

namespace oriel::collective {
namespace {

/// The longest block of an `alltoall` that is worth forwarding to save messages.
constexpr std::size_t longest_forwarded_block = 256;

bool overlap(Bytes a, Bytes b) noexcept {
  const std::less<> is_before;
  return is_before(a.data(), b.data() + b.size()) && is_before(b.data(), a.data() + a.size());
}

}  // namespace

void Planner::barrier() {
  if (!topology_.has_two_levels()) return disseminate(schedule_, all_);
  const Tree host = Tree::within_host(topology_);
  reduce_up(schedule_, host, {});
  if (topology_.is_leader()) disseminate(schedule_, topology_.leaders());
  broadcast_down(schedule_, host, {});
}

// When it is long, the root deals the data out once, and the others allgather it. Across hosts that
// would bring it to a host several times, which a chain does not.
void Planner::broadcast() {
  const Tree tree(topology_, root_);
  if (all_.size <= 2 || !is_long(output_.size())) return broadcast_down(schedule_, tree, output_);
  if (topology_.has_two_levels()) return broadcast_along(schedule_, stage_in(tree), output_);
  const Subgroup others = all_but_root();
  const Blocks blocks = Blocks::split(schedule_, others.size, output_.size(), 1);
  if (is_root()) {
    return for_each_distance(schedule_, all_, [&](int distance) {
      schedule_.send(all_.ahead(distance), blocks.at(output_, distance - 1));
    });
  }
  schedule_.receive(root_, blocks.at(output_, others.index));
  schedule_.wait();
  allgather_shares(schedule_, others, {blocks}, Rounds::doubling, output_);
}

void Planner::gather() {
  const Blocks blocks = blocks_for(arguments_.counts, input_.size());
  if (!is_long(blocks.total())) {
    const Tree tree(topology_, root_);
    const Blocks moved = tree.by_position(schedule_, blocks);
    const MutableBytes subtree = schedule_.scratch(moved.size(tree.self.first, tree.self.end));
    schedule_.copy(subtree.first(input_.size()), input_);
    gather_up(schedule_, tree, moved, subtree);
    for (int position = 0; is_root() && position < all_.size; ++position) {
      schedule_.copy(blocks.at(output_, tree.rank_at(position)), moved.at(subtree, position));
    }
  } else if (is_root()) {
    schedule_.copy(blocks.at(output_, root_), input_);
    for_each_distance(schedule_, all_, [&](int distance) {
      schedule_.receive(all_.ahead(distance), blocks.at(output_, all_.ahead(distance)));
    });
  } else {
    schedule_.send(root_, input_);
    schedule_.wait();
  }
}

void Planner::scatter() {
  const Blocks blocks = blocks_for(arguments_.counts, output_.size());
  if (!is_long(blocks.total())) {
    const Tree tree(topology_, root_);
    const Blocks moved = tree.by_position(schedule_, blocks);
    const MutableBytes subtree = schedule_.scratch(moved.size(tree.self.first, tree.self.end));
    for (int position = 0; is_root() && position < all_.size; ++position) {
      schedule_.copy(moved.at(subtree, position), blocks.at(input_, tree.rank_at(position)));
    }
    scatter_down(schedule_, tree, moved, subtree);
    schedule_.copy(output_, subtree.first(output_.size()));
  } else if (is_root()) {
    for_each_distance(schedule_, all_, [&](int distance) {
      schedule_.send(all_.ahead(distance), blocks.at(input_, all_.ahead(distance)));
    });
    schedule_.copy(output_, blocks.at(input_, root_));
  } else {
    schedule_.receive(root_, output_);
    schedule_.wait();
  }
}

void Planner::allgather() {
  const Blocks blocks = blocks_for(arguments_.counts, input_.size());
  if (topology_.has_two_levels() && !is_long(blocks.total())) {
    allgather_through_leaders(blocks);
  } else if (overlap(input_, output_)) {
    schedule_.copy(blocks.at(output_, all_.index), input_);
    allgather_blocks(blocks, output_);
  } else {
    allgather_blocks(blocks, output_, input_);
  }
}

// With equal hosts, every rank carries an equal part of what crosses between hosts.
void Planner::allgather_blocks(const Blocks& blocks, MutableBytes data, std::optional<Bytes> own) {
  if (topology_.has_equal_hosts() && !has_counts_) {
    const Subgroup cross_host = topology_.cross_host();
    allgather_shares(schedule_, cross_host, {blocks, cross_host.ranks}, Rounds::doubling, data,
                     own);
    allgather_shares(schedule_, topology_.local(),
                     {blocks, topology_.by_local_index(), cross_host.size}, Rounds::doubling, data);
  } else {
    const Subgroup subgroup = topology_.by_host();
    allgather_shares(schedule_, subgroup, {blocks, subgroup.ranks}, rounds_for(blocks), data, own);
  }
}

// The blocks travel in the order of their hosts, so that each host's are one message.
void Planner::allgather_through_leaders(const Blocks& blocks) {
  const Tree host = Tree::within_host(topology_);
  const Blocks moved = host.by_position(schedule_, blocks);
  const MutableBytes data = schedule_.scratch(output_.size());
  schedule_.copy(moved.at(data, host.self.first), input_);
  gather_up(schedule_, host, moved, moved.range(data, host.self.first, host.self.end));
  if (topology_.is_leader()) {
    const Blocks of_hosts(schedule_, topology_.hosts(), [&](int i) {
      return moved.size(topology_.start_of(i), topology_.start_of(i + 1));
    });
    allgather_shares(schedule_, topology_.leaders(), {of_hosts}, Rounds::doubling, data);
  }
  broadcast_down(schedule_, host, data);
  for (int position = 0; position < all_.size; ++position) {
    schedule_.copy(blocks.at(output_, host.rank_at(position)), moved.at(data, position));
  }
}

// Among three ranks or fewer, forwarding saves no message.
void Planner::alltoall() {
  const std::size_t size = output_.size() / all_.size;
  if (size <= longest_forwarded_block && all_.size > 3) {
    schedule_.copy(output_, input_);
    return alltoall_short(output_);
  }
  const Bytes outgoing = overlap(input_, output_) ? copy_of(input_) : input_;
  const Blocks blocks = blocks_for({}, size);
  schedule_.copy(blocks.at(output_, all_.index), blocks.at(outgoing, all_.index));
  for_each_distance(schedule_, all_, [&](int distance) {
    schedule_.receive(all_.ahead(-distance), blocks.at(output_, all_.ahead(-distance)));
    schedule_.send(all_.ahead(distance), blocks.at(outgoing, all_.ahead(distance)));
  });
}

// With equal hosts, a block moves within its host to the rank that has its receiver's local index,
// and then between hosts.
void Planner::alltoall_short(MutableBytes data) {
  if (!topology_.has_equal_hosts()) return alltoall_by_doubling(schedule_, all_, data);
  const Subgroup local = topology_.local();
  const Subgroup cross_host = topology_.cross_host();
  const Blocks blocks = Blocks::split(schedule_, all_.size, data.size(), 1);
  const MutableBytes by_local_index = schedule_.scratch(data.size());
  const MutableBytes by_host = schedule_.scratch(data.size());
  for (int i = 0; i < all_.size; ++i) {
    schedule_.copy(blocks.at(by_local_index, i), blocks.at(data, topology_.by_local_index()[i]));
  }
  alltoall_by_doubling(schedule_, local, by_local_index);
  for (int i = 0; i < all_.size; ++i) {
    const int transposed = i % cross_host.size * local.size + i / cross_host.size;
    schedule_.copy(blocks.at(by_host, transposed), blocks.at(by_local_index, i));
  }
  alltoall_by_doubling(schedule_, cross_host, by_host);
  for (int i = 0; i < all_.size; ++i) {
    schedule_.copy(blocks.at(data, topology_.by_host().at(i)), blocks.at(by_host, i));
  }
}

// No rank knows the others' counts, so none could choose an algorithm for all. A short all-to-all
// therefore tells each rank the size of its block from every other, and brings the blocks that fit
// beside that. Once the sizes have been checked, the longer ones go straight.
void Planner::alltoallv(OnWrongSize on_wrong_size) {
  constexpr std::size_t header = sizeof(transport::Le64);
  constexpr std::size_t room = 120;
  const MutableBytes envelopes = schedule_.scratch(all_.size * (header + room));
  const auto envelope_of = [&](Rank rank) { return envelopes.subspan(rank * (header + room)); };
  const Blocks sent = blocks_for(arguments_.counts);
  const Blocks received = blocks_for(arguments_.incoming_counts);
  const Bytes outgoing = overlap(input_, output_) ? copy_of(input_) : input_;

  std::ranges::fill(envelopes, std::byte());
  for (Rank rank = 0; rank < all_.size; ++rank) {
    const Bytes block = sent.at(outgoing, rank);
    transport::write(envelope_of(rank).data(), transport::Le64(block.size()));
    if (block.size() <= room)
      schedule_.copy(envelope_of(rank).subspan(header, block.size()), block);
  }
  alltoall_short(envelopes);
  for (Rank rank = 0; rank < all_.size; ++rank) {
    schedule_.check_size(rank, envelope_of(rank).first(header), received.size(rank));
  }
  on_wrong_size == OnWrongSize::all_fail ? agree_on_calls(schedule_, all_)
                                         : schedule_.fail_on_mismatch();

  for (Rank rank = 0; rank < all_.size; ++rank) {
    const MutableBytes block = received.at(output_, rank);
    if (block.size() <= room) {
      schedule_.copy(block, envelope_of(rank).subspan(header, block.size()));
    } else if (rank == all_.index) {
      schedule_.copy(block, sent.at(outgoing, rank));
    }
  }
  for_each_distance(schedule_, all_, [&](int distance) {
    const Rank from = all_.ahead(-distance);
    const Rank to = all_.ahead(distance);
    if (received.size(from) > room) schedule_.receive(from, received.at(output_, from));
    if (sent.size(to) > room) schedule_.send(to, sent.at(outgoing, to));
  });
}

}  // namespace oriel::collective
