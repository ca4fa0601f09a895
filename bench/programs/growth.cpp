// Measures how time and memory grow when the work grows tenfold:
//
//   oriel run -n 2 --wire WIRE -- growth    message length, queues, windows, regions, backlogs,
//                                           idle clients, an arena's gaps, routes
//   oriel run -n 101 -- growth              peers, flushed ranks
//   time oriel run -n RANKS -- growth JOB   a whole job: `empty`, or one `alltoall`
//
// Time is the slower rank's, in the best of five runs. Among many ranks it is rank 0's processor
// time. Memory is the growth of rank 0's resident set at the work's peak, less the work's own data.
// Each of two ranks needs 1 GiB.
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <oriel/oriel.hpp>
#include <random>

#include "base/secondary_index.hpp"
#include "bench/sampling.hpp"
#include "pools/free_ranges.hpp"

namespace oriel::bench {
namespace {

double resident_kibibytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * ::getpagesize() / kibibyte;
}

Seconds processor_time_since(std::clock_t start) {
  return Seconds(double(std::clock() - start) / CLOCKS_PER_SEC);
}

/// Does work of a size, and calls `at_peak` when it holds the most.
using Work = std::function<void(std::size_t size, const std::function<void()>& at_peak)>;

struct Cost {
  Seconds time = Seconds::max();
  double kibibytes = 0;
};

void print(std::string_view name, std::size_t usual, Cost small, Cost large) {
  fmt::print("{:<22}{:>10}{:10.3f}{:10.3f}{:7.1f}{:10.0f}{:10.0f}\n", name, usual,
             1e3 * small.time.count(), 1e3 * large.time.count(), large.time / small.time,
             small.kibibytes, large.kibibytes);
}

void measure(Group& world, std::string_view name, std::size_t usual, const Work& work) {
  ::malloc_trim(0);  // or this work would take its memory from what the last one freed
  const double before = resident_kibibytes();
  const auto cost_of = [&](std::size_t size) {
    Cost cost;
    work(size, [&] { cost.kibibytes = resident_kibibytes() - before; });
    for (std::size_t round = 0; round < repetitions; ++round) {
      const auto once = [&] { work(size, [] {}); };
      cost.time = std::min(cost.time, time_together(world, Actors::both_ranks, once));
    }
    return cost;
  };
  const Cost small = cost_of(usual);
  const Cost large = cost_of(10 * usual);
  if (world.rank() == origin) print(name, usual, small, large);
}

void grow_between_two(Group& world) {
  const Rank other = 1 - world.rank();
  std::vector<Word> words(80 * mebibyte, 1);
  std::vector<Request> requests(163'840);
  const auto word = [&](std::size_t index) { return std::span(&words[index], 1); };

  measure(world, "message length", 64 * mebibyte, [&](std::size_t bytes, const auto& at_peak) {
    const std::span message(words.data(), bytes / sizeof(Word));
    other == origin ? world.send(other, 0, message) : void(world.receive(other, 0, message));
    at_peak();
  });
  measure(world, "posted receives", 16'384, [&](std::size_t depth, const auto& at_peak) {
    for (Tag tag = 0; tag < depth && other == target; ++tag)
      requests[tag] = world.receive_async(tag % 2 == 0 ? other : any_source, tag, word(tag));
    at_peak();
    world.barrier();
    for (Tag tag = depth; tag-- > 0;)
      other == origin ? world.send(other, tag, word(tag)) : void(requests[tag].wait());
  });
  measure(world, "unexpected messages", 16'384, [&](std::size_t depth, const auto& at_peak) {
    for (Tag tag = 0; tag < depth && other == origin; ++tag)
      requests[tag] = world.send_async(other, tag, word(tag));
    world.barrier();
    at_peak();
    for (Tag tag = depth; tag-- > 0;)
      other == origin ? requests[tag].wait() : world.receive(other, tag, word(tag));
  });
  measure(world, "windows", 1'000, [&](std::size_t count, const auto& at_peak) {
    std::vector<Window<Word>> windows;
    while (windows.size() < count) windows.push_back(Window<Word>::allocate(world, 1));
    for (Window<Word>& window : windows) window.lock(other, Lock::exclusive).put(0, 1);
    at_peak();
    for (Window<Word>& window : windows) window.free();
  });
  measure(world, "attached regions", 10'000, [&](std::size_t count, const auto& at_peak) {
    auto window = Window<Word>::create_dynamic(world);
    for (std::size_t index = 0; index < count; ++index) window.attach(index, word(2 * index));
    world.barrier();
    at_peak();
    auto epoch = window.lock(other, Lock::exclusive);
    for (std::size_t index = 0; index < count; ++index) epoch.put(index, 1);
    epoch.unlock();
    world.barrier();
    for (std::size_t index = 0; index < count; ++index) window.detach(index);
  });
}

// Rank 1 floods rank 0, which has little room, and rank 0 takes the messages in several ways.
void grow_backlogs(Group& world) {
  const auto measure_way = [&](std::string_view name, const auto& receive_all) {
    measure(world, name, 16'384, [&](std::size_t count, const auto& at_peak) {
      std::vector<Request> sends;
      for (Tag tag = 0; tag < count && world.rank() == target; ++tag)
        sends.push_back(world.send_async(origin, tag, "message"));
      world.barrier();
      if (world.rank() == origin) receive_all(count);
      at_peak();
      wait_all(sends);
    });
  };
  std::array<char, 8> text{};
  measure_way("backlog, idle receives", [&](Tag count) {
    std::vector<Request> idle;
    while (idle.size() < 1000)
      idle.push_back(world.receive_async(any_source, count + idle.size(), {}));
    for (Tag tag = 0; tag < count; ++tag) world.receive(target, any_tag, text);
  });
  measure_way("backlog, in reverse", [&](Tag count) {
    for (Tag tag = count; tag-- > 0;) world.receive(target, tag, text);
  });
  measure_way("backlog, at random", [&](Tag count) {
    std::vector<Tag> tags(count);
    std::iota(tags.begin(), tags.end(), 0);
    std::shuffle(tags.begin(), tags.end(), std::mt19937_64(count));
    for (const Tag tag : tags) world.receive(any_source, tag, text);
  });
  measure_way("backlog, probes", [&](Tag count) {
    for (Tag tag = count; tag-- > 0;) world.matched_probe(any_source, tag).receive(text);
  });
}

// The rows below do the same work beside more and more that is idle, so their ratio should be 1.
constexpr std::size_t steps = 10'000;

void measure_beside(Group& world, std::string_view name, std::size_t usual,
                    const auto& time_beside) {
  const Cost small{time_beside(usual)};
  const Cost large{time_beside(10 * usual)};
  if (world.rank() == origin) print(name, usual, small, large);
}

Seconds time_steps(Group& world, Actors actors, const auto& step) {
  Seconds best = Seconds::max();
  for (std::size_t round = 0; round < repetitions; ++round) {
    best = std::min(best, time_together(world, actors, [&] {
                      for (std::size_t count = 0; count < steps; ++count) step();
                    }));
  }
  return best;
}

// Rank 0 is a server, and rank 1 has all its clients, of which one asks and is answered.
void grow_idle_clients(Group& world) {
  const std::string address =
      fmt::format("@oriel-growth-{}", world.allreduce(::getpid(), Reduction::max));
  const std::unique_ptr<Node> server(world.rank() == origin ? new Node(Node::listen(address))
                                                            : nullptr);
  world.barrier();
  std::vector<std::unique_ptr<Node>> clients;
  measure_beside(world, "idle clients", 25, [&](std::size_t count) {
    while (!server && clients.size() < count)
      clients.emplace_back(new Node(Node::connect(address)));
    Group& service = (server ? server : clients.front())->world();
    return time_steps(world, Actors::both_ranks, [&] {
      service.send(server ? service.receive(any_source, 0, {}).source : 0, 0, {});
      if (!server) service.receive(0, 0, {});
    });
  });
  clients.clear();
  world.barrier();
}

// The searches behind a dataplane's `Node::allocate`, and behind each ARP or ICMP message.
void grow_tables(Group& world) {
  measure_beside(world, "gaps in an arena", 1'600, [&](std::size_t gaps) {
    pools::FreeRanges<std::size_t> ranges;
    for (std::size_t gap = 0; gap <= gaps; ++gap) ranges.add(2 * gap, gap < gaps ? 1 : 100);
    return time_steps(world, Actors::origin_alone, [&] {
      const std::size_t start = ranges.find(2).value();
      ranges.take(start, 2);
      ranges.add(start, 2);
    });
  });
  measure_beside(world, "routes", 400, [&](std::size_t count) {
    base::SecondaryIndex<std::uint32_t> routes;
    for (std::uint32_t route = 0; route < count; ++route) routes.add(route, route);
    std::minstd_rand random(count);
    [[maybe_unused]] volatile std::uint32_t last = 0;
    return time_steps(world, Actors::origin_alone, [&] {
      routes.for_each(std::uint32_t(random() % count), [&](std::uint32_t route) { last = route; });
    });
  });
}

// Rank 0 has written to some ranks and flushed them, and goes on writing only to itself.
void grow_flushed_ranks(Group& world) {
  Word word = 0;
  auto window = Window<Word>::create(world, std::span(&word, 1));
  measure_beside(world, "flushed ranks", (world.size() - 1) / 10, [&](std::size_t count) {
    auto all = window.lock_all(Promise::no_check);
    for (Rank rank = 1; rank <= Rank(count) && world.rank() == origin; ++rank) all[rank].put(0, 1);
    Seconds best = Seconds::max();
    for (std::size_t round = 0; round < repetitions && world.rank() == origin; ++round) {
      const std::clock_t start = std::clock();
      for (std::size_t step = 0; step < steps; ++step) {
        all[origin].put(0, 1);
        all.flush();
      }
      best = std::min(best, processor_time_since(start));
    }
    world.barrier();
    return best;
  });
}

void run_job(std::string_view name) {
  if (name != "empty" && name != "alltoall") throw std::runtime_error("a job is empty or alltoall");
  Node node;
  if (name == "empty") return;
  const std::vector<Word> outgoing(node.world().size());
  std::vector<Word> incoming(outgoing.size());
  node.world().alltoall(outgoing, incoming);
}

// Rank 0 sends to some peers, and writes to their windows.
void grow_peers(Group& world) {
  Word word = 0;
  auto window = Window<Word>::create(world, std::span(&word, 1));
  const Rank most = world.size() - 1;
  const double before = resident_kibibytes();
  const auto cost_of = [&](Rank peers) {
    Cost cost;
    for (std::size_t round = 0; round < repetitions; ++round) {
      const std::clock_t start = std::clock();
      if (world.rank() == origin) {
        auto all = window.lock_all(Promise::no_check);
        for (Rank rank = 1; rank <= peers; ++rank) all[rank].put(0, 1);
        for (Rank rank = 1; rank <= peers; ++rank) world.send(rank, 0, {});
      } else if (world.rank() <= peers) {
        world.receive(origin, 0, {});
      }
      cost.time = std::min(cost.time, processor_time_since(start));
      world.barrier();
    }
    cost.kibibytes = resident_kibibytes() - before;
    return cost;
  };
  const Cost small = cost_of(most / 10);
  const Cost large = cost_of(most);
  if (world.rank() == origin) print("peers", most / 10, small, large);
}

}  // namespace
}  // namespace oriel::bench

int main(int argc, char** argv) try {
  if (argc > 1) {
    oriel::bench::run_job(argv[1]);
    return EXIT_SUCCESS;
  }
  std::optional<oriel::Node> node(oriel::Options{.unexpected_limit = 256 * oriel::bench::mebibyte});
  oriel::Group& world = node->world();
  if (world.size() != 2 && world.size() <= 10)
    throw std::runtime_error("it needs 2 ranks, or over 10");
  if (world.rank() == 0) {
    fmt::print("{:<22}{:>10}{:>10}{:>10}{:>7}{:>10}{:>10}\n", "work", "usual", "ms", "x10: ms",
               "ratio", "KiB", "x10: KiB");
  }
  if (world.size() != 2) {
    oriel::bench::grow_peers(world);
    oriel::bench::grow_flushed_ranks(world);
    return EXIT_SUCCESS;
  }
  oriel::bench::grow_between_two(world);
  oriel::bench::grow_idle_clients(world);
  oriel::bench::grow_tables(world);
  node.emplace(oriel::Options{.unexpected_limit = 0});
  oriel::bench::grow_backlogs(node->world());
} catch (const std::exception& error) {
  std::fprintf(stderr, "growth: %s\n", error.what());
  return EXIT_FAILURE;
}
