// Programs whose ranks are out of step, and one whose logs an earlier release has kept.
#include "incarnations.hpp"
#include "stored_job.hpp"

namespace oriel::test {
namespace {

TEST(Mistakes, ACollectiveThatDiffersFailsEveryRankInEveryIncarnation) {
  Node node;
  Group& world = node.world();
  Group group = world.duplicate();
  std::array<Word, 1> word{Word(world.rank())};
  EXPECT_ERROR_NAMING(invalid_argument,
                      "called broadcast of 8 bytes from rank 0 where rank 2 called broadcast of 8 "
                      "bytes from rank 2",
                      group.broadcast(world.rank() == 2 ? 2 : 0, word));
  EXPECT_EQ(word[0], Word(world.rank()));
  EXPECT_ERROR(group_broken, group.barrier());
  die_in(0, 1);
  EXPECT_EQ(world.allreduce(1, Reduction::sum), 3);
}

TEST(Mistakes, AnAsynchronousCollectiveThatDiffersDoesSoToo) {
  Node node;
  Group& world = node.world();
  Group group = world.duplicate();
  std::array<Word, 1> word{7};
  Request request =
      group.allreduce_async(word, world.rank() == 2 ? Reduction::max : Reduction::sum);
  Request later = group.barrier_async();
  const char* named = "where rank 2 called allreduce (max) of 1 uint64";
  EXPECT_ERROR_NAMING(invalid_argument, named, request.wait());
  EXPECT_ERROR_NAMING(group_broken, named, later.wait());
  EXPECT_EQ(word[0], 7U);
  die_in(0, 1);
  EXPECT_EQ(world.allreduce(1, Reduction::sum), 3);
}

TEST(Mistakes, AWaitForARankThatHasLeftFailsInEveryIncarnation) {
  Node node;
  Group& world = node.world();
  if (world.rank() == 1) return send_word(world, 0, 1, 7);
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", world.probe(1, 2));
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", world.receive(1, 2, {}));
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", world.send_synchronous(1, 2, {}));
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", world.barrier());
  EXPECT_EQ(receive_word(world, any_source, 1), 7U);
  CompletionQueue queue(node);
  for (const Tag tag : {3, 4}) queue.add(world.receive_async(1, tag, {}), tag);
  std::array<Completed, 1> completed{};
  EXPECT_EQ(queue.wait(completed), 1U);
  EXPECT_EQ(completed[0].error, Errc::peer_lost);
  EXPECT_TRUE(queue.cancel(4));
  std::array requests{world.receive_async(1, 2, {}), world.receive_async(0, 2, {})};
  world.send(0, 2, {});
  EXPECT_EQ(wait_any(requests).index, 1U);
  EXPECT_ERROR(peer_lost, wait_any(requests));
  die_in(0, 0);
}

TEST(Mistakes, AWildcardWithNoSenderLeftFailsInEveryIncarnation) {
  Node node;
  Group& world = node.world();
  if (world.rank() == 1) return;
  EXPECT_ERROR_NAMING(peer_lost, "every other rank", world.receive(any_source, 1, {}));
  EXPECT_ERROR(peer_lost, world.probe(any_source, 1));
  send_word(world, 0, 1, 7);
  EXPECT_EQ(receive_word(world, any_source, 1), 7U);
  die_in(0, 0);
}

// Rank 2 could still send, but not in this group.
TEST(Mistakes, AGroupsWildcardFailsOnceItsMembersHaveLeft) {
  Node node;
  Group& world = node.world();
  Group group = world.split(world.rank() / 2, 0);
  if (world.rank() == 2) wait_for(world, 0);
  if (world.rank() != 0) return;
  EXPECT_ERROR(peer_lost, group.receive(any_source, 1, {}));
  EXPECT_ERROR(peer_lost, group.probe(any_source, 1));
  die_in(0, 0);
  notify(world, 2);
}

// A replay of the timeout does not wait, so the first receive has yet to fail when it is given up.
TEST(Mistakes, ATimedOutWaitGivesUpAFailedReceiveInEveryIncarnation) {
  Node node;
  Group& world = node.world();
  if (world.rank() == 1) return;
  EXPECT_ERROR(peer_lost, world.probe(1, 1));
  std::array requests{world.receive_async(1, 1, {}), world.receive_async(0, 1, {})};
  EXPECT_ERROR(timed_out, wait_all(requests, {}, 25 * briefly));
  die_in(0, 0);
}

TEST(Skips, ABarrierAndWaitsForAMessage) {
  Node node;
  node.world().rank() == 0 ? node.world().barrier() : wait_for(node.world(), 0);
}

TEST(Floods, ARankThatWaitsForAnotherMessage) {
  Node node({.unexpected_limit = 0});
  Group& world = node.world();
  if (world.rank() == 1) return wait_for(world, 0);
  const std::array<Word, 2> words{};
  const Layout first = Layout::strided<Word>(1, 1, 2);
  for (int sent = 0; sent < 20'000; ++sent) world.send(1, 1, words, first);
}

TEST(Leaves, OnlyOnceItsAcknowledgementsAreSent) {
  constexpr int count = 3000;
  Node node;
  Group& world = node.world();
  std::vector<Request> sends;
  for (int sent = 0; sent < count; ++sent) {
    world.rank() == 0 ? void(sends.push_back(world.send_synchronous_async(1, 0, {})))
                      : void(world.receive(0, 0, {}));
  }
  EXPECT_NO_THROW(wait_all(sends));
}

// The setting is the archive. A replay compares each of its sends with the stored one.
TEST(Replays, WhatAnEarlierReleaseStored) {
  ASSERT_TRUE(shell("tar -xzf \"$SETTING\" -C \"$ORIEL_RECOVERY_DIR\" rank-$ORIEL_RANK"));
  EXPECT_EQ(run_stored_job(), std::pair(true, 21L));
}

}  // namespace
}  // namespace oriel::test
