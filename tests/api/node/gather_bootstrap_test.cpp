// Nodes and groups that meet through the program's own collective, here another node's.
#include <atomic>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

using Hosted = Job;

TEST_F(Hosted, RanksMeetInTheGathersOrderOnEveryLocalWire) {
  Group reversed = world.split(0, -me);
  for (const char* wire : {"shm", "memif"}) {
    Node hosted(
        {.wire = wire, .rank = reversed.rank(), .size = ranks, .gather = through(reversed)});
    std::vector<int> seen(ranks);
    hosted.world().allgather(std::span(&me, 1), seen);
    EXPECT_EQ(seen, (std::vector{2, 1, 0}));
  }
}

TEST_F(Hosted, OneRanksBadWireFailsThemAll) {
  const Options options{.wire = me == 1 ? "af_packet:absent0" : "shm",
                        .rank = me,
                        .size = ranks,
                        .gather = through(world)};
  EXPECT_ERROR_NAMING(wire_unavailable, "absent0", Node(options));
  EXPECT_ERROR_NAMING(bad_option, "Options::rank", Node({.gather = through(world)}));
}

TEST_F(Hosted, AReasonLongerThanOneGatherArrivesWhole) {
  const std::string name = std::string(2500, 'x') + "-end";
  const Options options{
      .wire = me == 1 ? name : "auto", .rank = me, .size = ranks, .gather = through(world)};
  EXPECT_ERROR_NAMING(bad_option, name, Node(options));
}

TEST_F(Hosted, SomeRanksMakeAGroupWithoutTheOthers) {
  Group part = world.split(me % 2, -me);
  if (me % 2 != 0) return;
  Group made = node.make_group(part.size(), through(part));
  EXPECT_EQ(made.rank(), part.rank());
  EXPECT_EQ(made.allreduce(me, Reduction::sum), 2);
  EXPECT_ERROR(invalid_argument, node.make_group(ranks + 1, through(part)));
  EXPECT_ERROR(invalid_argument, node.make_group(2, [](auto /*mine*/, auto /*all*/) {}));
}

// Rank 0 joins the barrier only when the others' callbacks have told it to.
TEST_F(Hosted, AWaitCallsBack) {
  std::atomic<bool> is_armed = false;
  const auto tell_once = [&] {
    if (is_armed.exchange(false)) notify(world, 0);
  };
  Node hosted({.rank = me, .size = ranks, .gather = through(world), .while_waiting = tell_once});
  is_armed = me != 0;
  for (Rank rank = 1; rank < ranks && me == 0; ++rank) wait_for(world, rank);
  hosted.world().barrier();
  EXPECT_FALSE(is_armed);
}

}  // namespace
}  // namespace oriel::test
