// What the start of a large job costs each rank, and how it fails.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <bit>
#include <fstream>
#include <map>
#include <numeric>
#include <set>
#include <vector>

#include "tests/api/shm/job.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;

/// Enough for the addresses to go through rank 0's table.
constexpr int dozen = 12;

std::size_t ring_mappings() {
  std::ifstream maps("/proc/self/maps");
  std::size_t count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.find("/memfd:oriel-rings") != std::string::npos ? 1 : 0;
  return count;
}

/// Zero on a kernel that does not count them.
std::size_t read_calls() {
  std::ifstream figures("/proc/self/io");
  std::size_t value = 0;
  for (std::string name; figures >> name >> value && name != "syscr:";) {
  }
  return value;
}

/// What a process's descriptors of some kind lead to, by their numbers.
std::map<int, std::string> open_files(pid_t process, std::string_view kind) {
  std::map<int, std::string> files;
  for (const auto& file :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", process))) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(file, closed);
    if (target.starts_with(kind)) files[std::stoi(file.path().filename())] = target;
  }
  return files;
}

void await_address(const Job& job, Rank rank) {
  std::string line;
  await([&] {
    return std::getline(std::ifstream(job.directory() / fmt::format("1.{}", rank)), line).good();
  });
}

/// A rank that must fail to join, with a message that has `text`.
std::function<void()> fails_to_join(const Options& options, Errc cause, const std::string& text) {
  return [=] {
    try {
      const Node node(options);
      ADD_FAILURE() << "the job started";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), cause);
      EXPECT_NE(std::string(error.what()).find(text), std::string::npos) << error.what();
    }
  };
}

TEST(LargeJob, CostsARankNoMappingAndNoReadForEachOtherRank) {
  constexpr unsigned size = 128;
  std::size_t reads_before = 0;
  for (const char* wire : {"auto", "shm"}) {
    Job(size, wire)
        .run(
            [&](Node& node) {
              const std::size_t reads = read_calls() - reads_before;
              EXPECT_LT(reads, (node.world().rank() == 0 ? 2 * size : 0) + size / 2);
              // Two of its own, and a ring from each partner in the barrier by which ranks leave.
              const std::size_t most_mappings = 2 + 2 * std::countr_zero(size);
              EXPECT_LE(ring_mappings(), most_mappings);
              node.close();
              EXPECT_LE(ring_mappings(), most_mappings);
            },
            [&](Rank) { reads_before = read_calls(); });
  }
}

TEST(LargeJob, HasAPairOfSocketsForEachRankAndNotForEachPairOfRanks) {
  constexpr int size = 32;
  const Flag has_started;
  const Flag is_counted;
  Job job(size);
  std::vector<Child*> ranks(size);
  for (Rank rank = 0; rank < size; ++rank) {
    ranks[rank] = &job.start(rank, [&](Node& node) {
      node.world().barrier();
      has_started.raise();
      is_counted.wait();
    });
  }
  has_started.wait();
  std::set<std::string> sockets;
  for (const Child* rank : ranks) {
    for (const auto& [number, socket] : open_files(rank->id(), "socket:")) sockets.insert(socket);
  }
  for (const auto& [number, inherited] : open_files(getpid(), "socket:")) sockets.erase(inherited);
  EXPECT_LE(sockets.size(), 3U * size);  // the third is for `oriel stat`
  is_counted.raise();
  for (Child* rank : ranks) EXPECT_TRUE(rank->passes());
}

TEST(LargeJob, OfTheMostRanksFinishesAnAllToAll) {
  constexpr int size = 256;
  Job(size).run([](Node& node) {
    const Rank rank = node.world().rank();
    std::vector<int> outgoing(size);
    std::vector<int> incoming(size);
    std::iota(outgoing.begin(), outgoing.end(), rank * size);
    node.world().alltoall(outgoing, incoming);
    for (Rank from = 0; from < size; ++from) ASSERT_EQ(incoming[from], from * size + rank);
  });
}

TEST(LargeJob, NoticesTheDeathOfAnyRankThatItHasNeverTalkedTo) {
  for (const Rank victim : {0, 5}) {
    const Flag has_joined;
    Job job(dozen);
    std::vector<Child*> ranks(dozen);
    for (Rank rank = 0; rank < dozen; ++rank) {
      ranks[rank] = &job.start(rank, [&](Node& node) {
        if (rank == victim) {
          has_joined.raise();
          pause();
        }
        EXPECT_EQ(error_of([&] { node.world().receive(victim, 0, {}); }), Errc::peer_lost);
      });
    }
    has_joined.wait();
    ranks[victim]->kill();
    for (Child* rank : ranks) EXPECT_TRUE(rank == ranks[victim] || rank->passes());
  }
}

TEST(LargeJob, NamesARankThatNeverComesToAllTheOthers) {
  const Job job(dozen);
  std::list<Child> ranks;
  for (Rank rank = 0; rank < dozen; ++rank) {
    if (rank == 1) continue;
    Options options = job.options_of(rank);
    options.join_timeout = 1s;
    ranks.emplace_back(fails_to_join(options, Errc::peer_unreachable, "rank 1 did not join"));
    await_address(job, rank);
  }
  for (Child& rank : ranks) EXPECT_TRUE(rank.passes());
}

TEST(LargeJob, GivesOneRanksFailureToJoinToAllTheOthers) {
  for (const Rank culprit : {0, 7}) {
    const Job job(dozen);
    std::list<Child> ranks;
    for (Rank rank = 0; rank < dozen; ++rank) {
      Options options = job.options_of(rank);
      options.join_timeout = 1h;
      if (rank == culprit) options.wire = "af_packet:oriel-absent";
      ranks.emplace_back(fails_to_join(options, Errc::wire_unavailable, "oriel-absent"));
    }
    for (Child& rank : ranks) EXPECT_TRUE(rank.passes());
  }
}

TEST(LargeJob, DoesNotWaitOutItsTimeoutForAFirstRankThatDiedWhileJoining) {
  Job job(dozen);
  Child& first = job.start(0, [](Node&) {});
  await_address(job, 0);
  first.kill();
  std::list<Child> ranks;
  for (Rank rank = 1; rank < dozen; ++rank) {
    Options options = job.options_of(rank);
    options.join_timeout = 1h;
    ranks.emplace_back(fails_to_join(options, Errc::peer_unreachable, "rank 0 has ended"));
  }
  for (Child& rank : ranks) EXPECT_TRUE(rank.passes());
}

// The ranks that have come wait for rank 0, and rank 0 for one that is stopped.
TEST(LargeJob, EndsTheOthersWaitWhenItsFirstRankGivesUpOnANeighbour) {
  Job job(3);
  const Child& stopped = job.start(2, [](Node&) {});
  await_address(job, 2);
  stopped.stop();
  Options patient = job.options_of(1);
  patient.join_timeout = 1h;
  Child second(fails_to_join(patient, Errc::peer_unreachable, "rank 0 did not hear from all"));
  await_address(job, 1);
  Options hasty = job.options_of(0);
  hasty.join_timeout = 3s;
  Child first(fails_to_join(hasty, Errc::peer_unreachable, "rank 2 did not share its memory"));
  EXPECT_TRUE(first.passes());
  EXPECT_TRUE(second.passes());
}

TEST(FirstContact, FailsOnBothSidesIfTheRingCannotBeMapped) {
  const Flag is_spoilt;
  Job(2).run([&](Node& node) {
    const Rank rank = node.world().rank();
    if (rank == 0) {
      const auto segments = open_files(getpid(), "/memfd:oriel-rings");
      ASSERT_EQ(segments.size(), 1U);
      ASSERT_GE(dup2(open("/dev/null", O_RDWR), segments.begin()->first), 0);
      is_spoilt.raise();
    }
    is_spoilt.wait();
    EXPECT_EQ(error_of([&] { node.world().receive(1 - rank, 0, {}); }),
              rank == 0 ? Errc::out_of_memory : Errc::peer_lost);
  });
}

}  // namespace
}  // namespace oriel::test
