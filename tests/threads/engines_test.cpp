// Several nodes, and so several engines, at once in one process.

#include <array>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/core_list.hpp"
#include "tests/api/harness.hpp"

namespace oriel::test {
namespace {

/// The cores of each pinned engine's thread that is not in `known`. Adds those threads to it.
std::vector<std::vector<int>> cores_of_new_engines(std::set<pid_t>& known) {
  std::vector<std::vector<int>> cores;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    const pid_t thread = std::stoi(task.path().filename());
    if (name == "oriel-engine" && known.insert(thread).second)
      cores.push_back(base::allowed_cores(thread));
  }
  return cores;
}

class Engines : public Job {
 protected:
  void exchange(Group& group, Word seed) {
    for (Word round = 0; round < 30; ++round) {
      const Bytes sent = pattern(round % 5 == 0 ? rendezvous_size : round, scramble(seed, round));
      Bytes received(sent.size());
      Request receive = group.receive_async(any_source, any_tag, received);
      group.send((group.rank() + 1) % group.size(), seed, sent);
      EXPECT_EQ(receive.wait().tag, seed);
      EXPECT_TRUE(same(received, sent));
    }
    EXPECT_EQ(group.allreduce(seed, Reduction::sum), seed * group.size());
  }
};

TEST_F(Engines, WorkAtOnceAndKeepTheirMessagesApart) {
  Node second;
  Node third;
  const std::array groups{&world, &second.world(), &third.world()};
  in_threads(groups.size(), [&](int thread) { exchange(*groups[thread], thread); });
}

TEST_F(Engines, PinnedOnesTakeTheListedCoresRankByRankAndThenWorkAtOnce) {
  const std::vector<int> own = base::allowed_cores();
  const int low = world.allreduce(own.front(), Reduction::min);
  const int high = world.allreduce(own.back(), Reduction::max);
  if (low == high) GTEST_SKIP() << "needs two cores";
  const std::array listed{high, low, low, high};
  std::string progress = "pinned";
  for (const int core : listed)
    progress += (progress == "pinned" ? ":" : ",") + std::to_string(core);

  std::set<pid_t> known;
  cores_of_new_engines(known);
  Node first({.progress = progress});
  EXPECT_EQ(cores_of_new_engines(known), std::vector(1, std::vector{listed[me % listed.size()]}));
  Node second({.progress = progress});
  EXPECT_EQ(cores_of_new_engines(known),
            std::vector(1, std::vector{listed[(ranks + me) % listed.size()]}));
  EXPECT_EQ(base::allowed_cores(), own);
  const std::array groups{&first.world(), &second.world()};
  in_threads(groups.size(), [&](int thread) { exchange(*groups[thread], thread); });
}

TEST_F(Engines, OfOneJobMayHaveDifferentProgressModes) {
  const std::array modes{"pinned:" + std::to_string(base::allowed_cores().back()),
                         std::string("caller,standby=off"), std::string("caller")};
  for (std::size_t shift = 0; shift < modes.size(); ++shift) {
    Node mixed({.progress = modes[(me + shift) % modes.size()]});
    exchange(mixed.world(), shift);
  }
}

TEST_F(Engines, APinnedOneServesItsWindowWhileTheProgramCallsNothing) {
  Node pinned({.progress = "pinned:" + std::to_string(base::allowed_cores().back())});
  std::array<Word, 2> words{0, scramble(me, 0)};
  auto window = Window<Word>::create(pinned.world(), words, {.word_atomics = true});
  if (me != 0) {
    auto epoch = window.lock(0, Lock::exclusive);
    EXPECT_EQ(epoch.get(1), scramble(0, 0));
    epoch.accumulate(0, 1, Reduction::sum);
  } else {
    spin_until(words[0], ranks - 1);
  }
  window.free();
  EXPECT_EQ(words[0], me == 0 ? ranks - 1U : 0);
}

TEST_F(Engines, EachServesItsPeersWhileTheThreadWaitsInAnother) {
  Node second;
  Bytes received(rendezvous_size);
  Request receive = second.world().receive_async(previous, 1, received);
  const Bytes sent = pattern(rendezvous_size, me);
  Request send = second.world().send_async(next, 1, sent);
  if (me != 0) wait_for(world, 0);
  send.wait();
  for (Rank rank = 1; me == 0 && rank < ranks; ++rank) notify(world, rank);
  receive.wait();
  EXPECT_TRUE(same(received, pattern(rendezvous_size, previous)));
}

TEST_F(Engines, ComeAndGoOnSeveralThreadsWhileAnotherWorks) {
  in_threads(3, [&](int thread) {
    if (thread == 0) return exchange(world, thread);
    for (int life = 0; life < 2; ++life) {
      Node alone({.rank = 0, .size = 1});
      exchange(alone.world(), thread);
    }
  });
}

TEST_F(Engines, RefuseEachOthersRequestsAndLeaveThemAsTheyWere) {
  Node alone({.rank = 0, .size = 1});
  CompletionQueue queue(alone);
  std::array requests{world.receive_async(me, 1, {}), alone.world().receive_async(0, 1, {})};
  EXPECT_ERROR_NAMING(invalid_argument, "two nodes", wait_all(requests));
  EXPECT_ERROR_NAMING(invalid_argument, "another node", queue.add(std::move(requests[0]), 1));
  for (Request& request : requests) EXPECT_TRUE(request.cancel());
}

}  // namespace
}  // namespace oriel::test
