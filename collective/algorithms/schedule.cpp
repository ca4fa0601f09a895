#include "collective/algorithms/schedule.hpp"

#include <algorithm>
#include <bit>

namespace oriel::collective {
namespace {

Rank ahead(GroupMembership self, int distance) {
  return (self.rank + distance + self.size) % self.size;
}

// The distance from a node of a binomial tree to its parent; for the root, past every node.
int parent_distance(int node, int size) {
  return node != 0 ? node & -node : static_cast<int>(std::bit_ceil(static_cast<unsigned>(size)));
}

}  // namespace

void plan_barrier(Schedule& schedule, GroupMembership self) {
  for (int distance = 1; distance < self.size; distance *= 2) {
    schedule.push_back({.to = ahead(self, distance), .from = ahead(self, -distance)});
  }
}

void plan_broadcast(Schedule& schedule, GroupMembership self, Rank root, MutableBytes data) {
  const int node = ahead(self, -root);
  const int up = parent_distance(node, self.size);
  if (node != 0) schedule.push_back({.from = ahead(self, -up), .incoming = data});
  for (int down = up / 2; down > 0; down /= 2) {
    if (node + down < self.size) schedule.push_back({.to = ahead(self, down), .outgoing = data});
  }
}

void plan_reduce(Schedule& schedule, GroupMembership self, MutableBytes data,
                 MutableBytes scratch) {
  const int up = parent_distance(self.rank, self.size);
  for (int down = 1; down < up && self.rank + down < self.size; down *= 2) {
    schedule.push_back({.from = self.rank + down, .incoming = scratch, .then = Step::Then::reduce});
  }
  if (self.rank != 0) schedule.push_back({.to = self.rank - up, .outgoing = data});
}

void plan_allgather(Schedule& schedule, GroupMembership self, MutableBytes blocks) {
  const std::size_t block = blocks.size() / self.size;
  for (int have = 1; have < self.size; have *= 2) {
    const std::size_t size = block * std::min(have, self.size - have);
    schedule.push_back({ahead(self, -have), blocks.first(size), ahead(self, have),
                        blocks.subspan(block * have, size)});
  }
}

}  // namespace oriel::collective
