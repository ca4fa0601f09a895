// Sorts random keys that are spread over the ranks:
//
//   oriel run -n 4 -- sample_sort 1000000
//
// The ranks sort their own keys, and agree on *splitters* from a sample of them. Each rank then
// gets all the keys between two splitters, so that the ranks' keys, one rank after another, are in
// order.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <numeric>
#include <oriel/oriel.hpp>
#include <span>
#include <string_view>
#include <vector>

#include "arguments.hpp"

namespace {

constexpr std::string_view usage =
    "usage: sample_sort COUNT\n"
    "Sorts COUNT random keys, from 1 to 1000000000, and prints their quartiles.\n";

using Key = std::uint64_t;
using Keys = std::vector<Key>;
using Counts = std::vector<std::size_t>;

/// A key depends only on its number, so any count of ranks sorts the same ones.
Keys make_keys(std::size_t first, std::size_t end) {
  Keys keys;
  keys.reserve(end - first);
  for (Key number = first; number < end; ++number) {
    const Key mixed = (number + 1) * 48'271 % 67'108'859;
    keys.push_back(mixed * mixed % 67'108'837);
  }
  return keys;
}

/// One fewer than there are ranks, and the same on all. Rank 0 picks them from evenly spaced
/// samples of each rank's keys. A rank with few keys gives fewer samples.
Keys choose_splitters(oriel::Group& world, const Keys& sorted) {
  const std::size_t ranks = world.size();
  Keys samples(std::min(sorted.size(), 16 * ranks));
  for (std::size_t i = 0; i < samples.size(); ++i)
    samples[i] = sorted[i * sorted.size() / samples.size()];

  const std::size_t count = samples.size();
  Counts counts(ranks);
  world.allgather(std::span(&count, 1), counts);
  Keys all(world.rank() == 0 ? std::reduce(counts.begin(), counts.end()) : 0);
  world.gatherv(0, samples, all, counts);

  Keys splitters(ranks - 1);
  if (world.rank() == 0) {
    std::ranges::sort(all);
    for (std::size_t i = 1; i < ranks; ++i) splitters[i - 1] = all[i * all.size() / ranks];
  }
  world.broadcast(0, splitters);
  return splitters;
}

Keys sample_sort(oriel::Group& world, Keys keys) {
  std::ranges::sort(keys);
  Counts outgoing;
  auto rest = keys.begin();
  for (const Key splitter : choose_splitters(world, keys)) {
    const auto end = std::lower_bound(rest, keys.end(), splitter);
    outgoing.push_back(end - rest);
    rest = end;
  }
  outgoing.push_back(keys.end() - rest);

  Counts incoming(world.size());
  world.alltoall(outgoing, incoming);
  Keys mine(std::reduce(incoming.begin(), incoming.end()));
  world.alltoallv(keys, mine, outgoing, incoming);
  std::ranges::sort(mine);
  return mine;
}

/// A run of keys. Joining two runs is associative but not commutative.
struct Run {
  static Run join(const Run& left, const Run& right) {
    if (left.count == 0 || right.count == 0) return left.count == 0 ? right : left;
    return {left.count + right.count, left.first, right.last,
            left.descents + right.descents + (left.last > right.first ? 1 : 0)};
  }

  std::size_t count = 0;
  Key first = 0;
  Key last = 0;
  std::size_t descents = 0;  ///< How many keys are less than the one before them.
};

/// Returns at rank 0 the run of all ranks' keys.
Run join_all(oriel::Group& world, const Keys& keys) {
  Run run;
  for (const Key key : keys) run = Run::join(run, {1, key, key, 0});
  world.reduce(0, std::span(&run, 1), Run::join);
  return run;
}

/// Returns them at rank 0. Each comes from the one rank that has it, and the others add nothing.
Keys find_quartiles(oriel::Group& world, const Keys& keys, std::size_t total) {
  const std::size_t before = world.exclusive_scan(keys.size(), oriel::Reduction::sum);
  Keys quartiles(5);
  for (std::size_t i = 0; i < quartiles.size(); ++i) {
    const std::size_t place = i * (total - 1) / 4;
    if (place >= before && place - before < keys.size()) quartiles[i] = keys[place - before];
  }
  world.reduce(0, quartiles, oriel::Reduction::sum);
  return quartiles;
}

}  // namespace

int main(int argc, char** argv) try {
  oriel::Node node;
  oriel::Group& world = node.world();
  const bool is_first = world.rank() == 0;

  const auto total = number_in(argc == 2 ? argv[1] : "", 1, 1'000'000'000);
  if (!total) {
    if (is_first) std::cerr << usage;
    return EXIT_FAILURE;
  }

  const auto start_of = [&](oriel::Rank rank) { return *total * rank / world.size(); };
  const Keys keys =
      sample_sort(world, make_keys(start_of(world.rank()), start_of(world.rank() + 1)));

  const Run all = join_all(world, keys);
  const Keys quartiles = find_quartiles(world, keys, *total);
  const std::size_t most = world.reduce(0, keys.size(), oriel::Reduction::max);
  if (!is_first) return EXIT_SUCCESS;
  std::cout << all.count << " keys, " << all.descents << " out of order\nquartiles:";
  for (const Key key : quartiles) std::cout << ' ' << key;
  std::cout << "\nmost on one rank: " << most << '\n';
} catch (const std::exception& error) {
  std::cerr << "sample_sort: " << error.what() << '\n';
  return EXIT_FAILURE;
}
