#include "collective/algorithms/schedule.hpp"

#include <algorithm>
#include <bit>

namespace oriel::collective {
namespace {

Rank ahead(GroupMembership place, int distance) {
  return (place.rank + distance + place.size) % place.size;
}

// The distance from a node of a binomial tree to its parent; for the root, past every node.
int parent_distance(int node, int size) {
  return node != 0 ? node & -node : static_cast<int>(std::bit_ceil(static_cast<unsigned>(size)));
}

}  // namespace

void plan_barrier(Schedule& schedule, GroupMembership place) {
  for (int distance = 1; distance < place.size; distance *= 2) {
    schedule.push_back({.to = ahead(place, distance), .from = ahead(place, -distance)});
  }
}

void plan_broadcast(Schedule& schedule, GroupMembership place, Rank root, MutableBytes data) {
  const int node = ahead(place, -root);
  const int up = parent_distance(node, place.size);
  if (node != 0) schedule.push_back({.from = ahead(place, -up), .incoming = data});
  for (int down = up / 2; down > 0; down /= 2) {
    if (node + down < place.size) schedule.push_back({.to = ahead(place, down), .outgoing = data});
  }
}

void plan_reduce(Schedule& schedule, GroupMembership place, MutableBytes data,
                 MutableBytes scratch) {
  const int up = parent_distance(place.rank, place.size);
  for (int down = 1; down < up && place.rank + down < place.size; down *= 2) {
    schedule.push_back(
        {.from = place.rank + down, .incoming = scratch, .then = Step::Then::reduce});
  }
  if (place.rank != 0) schedule.push_back({.to = place.rank - up, .outgoing = data});
}

void plan_allgather(Schedule& schedule, GroupMembership place, MutableBytes blocks) {
  const std::size_t block = blocks.size() / place.size;
  for (int have = 1; have < place.size; have *= 2) {
    const std::size_t size = block * std::min(have, place.size - have);
    schedule.push_back({ahead(place, -have), blocks.first(size), ahead(place, have),
                        blocks.subspan(block * have, size)});
  }
}

}  // namespace oriel::collective
