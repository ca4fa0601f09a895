// Searches of wait-for graphs, on a virtual clock, compared with the deadlocks that they have.
#include <gtest/gtest.h>
#include <unistd.h>

#include <random>

#include "base/directory.hpp"
#include "base/own_threads.hpp"
#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using collective::Call;
using collective::DeadlockDetector;

/// Each rank's partners. A rank with none is running.
using Graph = std::vector<std::vector<Rank>>;

class WaitGraph {
 public:
  explicit WaitGraph(int ranks) : network_({.ranks = ranks, .step = 1ms}), registrations_(ranks) {
    // Each simulated rank has one thread, which is this one.
    base::for_each_entry("/proc/self/task", [](std::string_view name) {
      if (const pid_t id = std::stoi(std::string(name)); id != ::gettid()) base::adopt_thread(id);
    });
  }

  /// The ranks that are told of a deadlock within `duration`.
  std::set<Rank> victims(const Graph& graph, Duration duration) {
    std::set<Rank> told;
    for (const Time end = network_.now() + duration; network_.now() < end; network_.step()) {
      for (Rank rank = 0; rank < std::ssize(graph); ++rank) {
        if (graph[rank].empty()) {
          registrations_[rank].reset();
          continue;
        }
        boost::dynamic_bitset<> partners(graph.size());
        for (const Rank partner : graph[rank]) partners.set(partner);
        DeadlockDetector& detector = network_[rank].endpoint().groups.deadlocks();
        const DeadlockDetector::Wait wait{.call = {Call::Kind::receive},
                                          .partners = partners,
                                          .ends_if_alone = rank == ends_if_alone};
        if (detector.check(registrations_[rank], wait)) told.insert(rank);
      }
    }
    return told;
  }

  bool receive(Rank rank, Rank sender, match::ControlRecord kind, Bytes body) {
    return network_[rank].endpoint().groups.deadlocks().on_record(sender, kind, body);
  }

  std::optional<Rank> ends_if_alone;  ///< The rank whose wait does.

 private:
  Network network_;
  std::vector<DeadlockDetector::Registration> registrations_;
};

std::set<Rank> reachable_from(const Graph& graph, Rank start) {
  std::set<Rank> reached;
  for (std::vector<Rank> next = graph[start]; !next.empty();) {
    const Rank rank = next.back();
    next.pop_back();
    if (reached.insert(rank).second)
      next.insert(next.end(), graph[rank].begin(), graph[rank].end());
  }
  return reached;
}

/// The ranks that are on a cycle, reach no running rank, and reach no rank that is a better victim.
std::set<Rank> expected_victims(const Graph& graph) {
  const auto priority = [&](Rank rank) { return std::pair(graph[rank].size() > 1, rank); };
  std::set<Rank> victims;
  for (Rank rank = 0; rank < std::ssize(graph); ++rank) {
    const std::set<Rank> reached = reachable_from(graph, rank);
    const auto is_no_obstacle = [&](Rank other) {
      return !graph[other].empty() && priority(other) >= priority(rank);
    };
    if (reached.contains(rank) && std::ranges::all_of(reached, is_no_obstacle))
      victims.insert(rank);
  }
  return victims;
}

TEST(DeadlockDetector, FindsALongCycleOnlyOnceItsLastRankWaitsToo) {
  constexpr int ranks = 24;
  WaitGraph job(ranks);
  Graph ring(ranks);
  for (Rank rank = 0; rank + 1 < ranks; ++rank) ring[rank] = {rank + 1};
  EXPECT_EQ(job.victims(ring, 300ms), std::set<Rank>{});
  ring.back() = {0};
  EXPECT_EQ(job.victims(ring, 300ms), std::set<Rank>{0});
}

TEST(DeadlockDetector, FindsNoneThroughALoneWaitThatWillEndByItself) {
  WaitGraph job(2);
  job.ends_if_alone = 1;
  EXPECT_EQ(job.victims({{1}, {0}}, 300ms), std::set<Rank>{});
  job.ends_if_alone.reset();
  EXPECT_EQ(job.victims({{1}, {0}}, 300ms), std::set<Rank>{0});
}

// Rank 2 is running, so the others are in no deadlock, whatever it sends them.
TEST(DeadlockDetector, RefusesOrIgnoresRandomRecords) {
  using enum match::ControlRecord;
  WaitGraph job(3);
  const Graph chain{{1}, {0, 2}, {}};
  std::mt19937 random(1);
  std::array<std::uint32_t, 16> words{};  // the first is the initiator
  const Bytes record = std::as_bytes(std::span(words)).first(63);
  for (int round = 0; round < 100; ++round) {
    for (const auto kind : {deadlock_query, deadlock_reply, deadlock_abort}) {
      std::ranges::generate(words, std::ref(random));
      words[0] %= 5;
      EXPECT_FALSE(job.receive(round % 2, 2, kind, record.first(random() % record.size())));
      EXPECT_EQ(job.receive(round % 2, 2, kind, record), words[0] < 3);
    }
    EXPECT_EQ(job.victims(chain, 5ms), std::set<Rank>{});
  }
}

// Each graph replaces the last while its searches are still under way.
TEST(DeadlockDetector, FailsOneRankOfEachDeadlockAndNoRankThatAnotherCouldWake) {
  constexpr int ranks = 6;
  WaitGraph job(ranks);
  std::mt19937 random(1);
  Graph graph(ranks);
  int deadlocks = 0;
  for (int round = 0; round < 40; ++round) {
    for (std::vector<Rank>& partners : graph) {
      if (!partners.empty() && random() % 2 == 0) continue;
      partners.clear();
      for (auto count = random() % 3; partners.size() < count;) {
        const auto partner = static_cast<Rank>(random() % ranks);
        if (std::ranges::count(partners, partner) == 0) partners.push_back(partner);
      }
    }
    job.victims(graph, 150ms);
    const std::set<Rank> expected = expected_victims(graph);
    const std::set<Rank> told = job.victims(graph, 300ms);
    SCOPED_TRACE(::testing::PrintToString(graph));
    EXPECT_TRUE(std::ranges::includes(expected, told));
    for (const Rank rank : expected) {
      // One that also waits for another deadlock may be left until that has been broken.
      const auto leads_back = [&](Rank other) {
        return reachable_from(graph, other).contains(rank);
      };
      EXPECT_TRUE(told.contains(rank) ||
                  !std::ranges::all_of(reachable_from(graph, rank), leads_back))
          << rank;
    }
    deadlocks += expected.empty() ? 0 : 1;
  }
  EXPECT_GT(deadlocks, 5);
  EXPECT_LT(deadlocks, 35);
}

}  // namespace
}  // namespace oriel::simulation
