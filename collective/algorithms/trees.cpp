#include "collective/algorithms/trees.hpp"

#include <boost/range/adaptor/reversed.hpp>

namespace oriel::collective {
namespace {

MutableBytes blocks_of_child(const Tree& tree, const Tree::Subtree& child, const Blocks& blocks,
                             MutableBytes subtree) {
  return subtree.subspan(blocks.size(tree.self.first, child.first),
                         blocks.size(child.first, child.end));
}

}  // namespace

// Hosts count from the root's, and the ranks on that host from the root.
Tree::Tree(const Topology& topology, Rank root, bool spans_hosts) noexcept
    : topology_(topology), root_(topology.place_of(root)) {
  const Subgroup all = topology.all();
  const Subgroup hosts{topology.hosts(), root_.host};
  const auto position_of_host = [&](int nth) {
    const int start = topology.start_of(hosts.ahead(nth)) - topology.start_of(root_.host);
    return nth == hosts.size ? all.size : all.wrap(start);
  };
  const Topology::Place own = topology.place_of(all.index);
  const int nth_host = hosts.wrap(own.host - root_.host);
  const int first = position_of_host(nth_host);
  const Subgroup local{position_of_host(nth_host + 1) - first, own.index};
  const int vertex = local.ahead(nth_host == 0 ? -root_.index : 0);

  self = {all.index, first + vertex, first + vertex + 1};
  add_level(vertex, local.size, [first](int nth) { return first + nth; });
  if (spans_hosts && vertex == 0) add_level(nth_host, hosts.size, position_of_host);
}

// A vertex's parent is found by clearing its lowest bit, and its children by setting a lower one.
template <class PositionOf>
void Tree::add_level(int vertex, int size, PositionOf position_of) noexcept {
  const int lowest_bit = vertex != 0 ? vertex & -vertex : size;
  if (vertex != 0) parent = rank_at(position_of(vertex - lowest_bit));
  for (int bit = 1; bit < lowest_bit && vertex + bit < size; bit *= 2) {
    const int first = position_of(vertex + bit);
    self.end = position_of(std::min(vertex + 2 * bit, size));
    children.push_back({rank_at(first), first, self.end});
  }
}

Rank Tree::rank_at(int position) const noexcept {
  const int start = topology_.start_of(root_.host);
  const Subgroup roots_host{topology_.start_of(root_.host + 1) - start, root_.index};
  return topology_.by_host().at(
      start + (position < roots_host.size ? roots_host.ahead(position) : position));
}

// The largest subtree goes first, and has the wire to itself.
void broadcast_down(Schedule& schedule, const Tree& tree, MutableBytes data) {
  if (tree.parent) {
    schedule.receive(*tree.parent, data);
    schedule.wait();
  }
  for (const auto& child : boost::adaptors::reverse(tree.children)) {
    schedule.send(child.rank, data);
    schedule.wait();
  }
}

void reduce_up(Schedule& schedule, const Tree& tree, MutableBytes values) {
  const MutableBytes incoming = schedule.scratch(tree.children.empty() ? 0 : values.size());
  for (const Tree::Subtree& child : tree.children) {
    schedule.receive(child.rank, incoming);
    schedule.wait();
    schedule.combine(values, incoming);
  }
  if (!tree.parent) return;
  schedule.send(*tree.parent, values);
  schedule.wait();
}

void gather_up(Schedule& schedule, const Tree& tree, const Blocks& blocks, MutableBytes subtree) {
  for (const Tree::Subtree& child : tree.children) {
    schedule.receive(child.rank, blocks_of_child(tree, child, blocks, subtree));
  }
  schedule.wait();
  if (!tree.parent) return;
  schedule.send(*tree.parent, subtree);
  schedule.wait();
}

void scatter_down(Schedule& schedule, const Tree& tree, const Blocks& blocks,
                  MutableBytes subtree) {
  if (tree.parent) {
    schedule.receive(*tree.parent, subtree);
    schedule.wait();
  }
  for (auto child = tree.children.rbegin(); child != tree.children.rend(); ++child) {
    schedule.send(child->rank, blocks_of_child(tree, *child, blocks, subtree));
  }
  schedule.wait();
}

}  // namespace oriel::collective
