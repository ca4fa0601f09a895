// Binomial trees, which move short data to or from a root in a logarithmic number of steps.
#pragma once

#include <boost/container/static_vector.hpp>
#include <optional>

#include "collective/algorithms/blocks.hpp"
#include "collective/algorithms/topology.hpp"

namespace oriel::collective {

/// One tree among the hosts, and one within each, so that only one edge enters a host. Each rank
/// has a *position*. The root's is 0, and those of a host or a subtree are consecutive.
class Tree {
 public:
  /// The rank at its top, whose position is `first`, and those below that.
  struct Subtree {
    Rank rank;
    int first;
    int end;
  };

  Tree(const Topology& topology, Rank root) noexcept : Tree(topology, root, true) {}
  /// Only this host's tree, whose root is its leader. Positions are those of `Topology::by_host`.
  static Tree within_host(const Topology& topology) noexcept { return {topology, 0, false}; }

  [[nodiscard]] Rank rank_at(int position) const noexcept;
  /// The same blocks, by position.
  [[nodiscard]] Blocks by_position(Schedule& schedule, const Blocks& by_rank) const {
    return {schedule, by_rank.count(),
            [&](int position) { return by_rank.size(rank_at(position)); }};
  }

  Subtree self{};
  std::optional<Rank> parent;
  boost::container::static_vector<Subtree, 64> children;  ///< By position.

 private:
  Tree(const Topology& topology, Rank root, bool spans_hosts) noexcept;
  template <class PositionOf>
  void add_level(int vertex, int size, PositionOf position_of) noexcept;

  const Topology& topology_;
  Topology::Place root_;
};

void broadcast_down(Schedule& schedule, const Tree& tree, MutableBytes data);
/// Leaves each rank with the reduction over its subtree, in the order of the positions.
void reduce_up(Schedule& schedule, const Tree& tree, MutableBytes values);

// In these, `subtree` holds the blocks of this rank's subtree, and `blocks` is by position.

void gather_up(Schedule& schedule, const Tree& tree, const Blocks& blocks, MutableBytes subtree);
void scatter_down(Schedule& schedule, const Tree& tree, const Blocks& blocks, MutableBytes subtree);

}  // namespace oriel::collective
