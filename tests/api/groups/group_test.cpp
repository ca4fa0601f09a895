// Duplicating and splitting groups, their separate matching spaces, and their lifetimes.
#include <algorithm>
#include <array>
#include <numeric>

#include "../harness.hpp"

namespace oriel::test {
namespace {

using Groups = Job;

/// The members' ranks in the world, as they say themselves.
std::vector<Rank> roll_call(Group& group, Rank job_rank) {
  std::vector<Rank> all(group.size());
  group.allgather(std::span(&job_rank, 1), all);
  for (Rank rank = 0; rank < group.size(); ++rank) EXPECT_EQ(group.job_rank(rank), all[rank]);
  EXPECT_EQ(all.at(group.rank()), job_rank);
  return all;
}

TEST_F(Groups, ADuplicateHasTheSameRanksInTheSameOrder) {
  Group duplicate = world.duplicate();
  std::vector<Rank> everyone(ranks);
  std::iota(everyone.begin(), everyone.end(), 0);
  EXPECT_EQ(roll_call(duplicate, me), everyone);
}

TEST_F(Groups, ASplitGoesByColourAndOrdersByKeyAndThenByRank) {
  std::vector<Rank> expected;
  for (Rank rank = me % 2; rank < ranks; rank += 2) expected.push_back(rank);
  Group rising = world.split(-(me % 2));
  EXPECT_EQ(roll_call(rising, me), expected);

  std::ranges::reverse(expected);
  Group falling = world.split(me % 2, -me);
  EXPECT_EQ(roll_call(falling, me), expected);

  Group rising_again = falling.split(0, me);
  std::ranges::reverse(expected);
  EXPECT_EQ(roll_call(rising_again, me), expected);
}

TEST_F(Groups, TheRanksOfAHostAgreeOnWhoTheyAre) {
  Group host = world.split_by_host();
  const std::vector<Rank> members = roll_call(host, me);
  EXPECT_TRUE(std::ranges::is_sorted(members));
  EXPECT_EQ(world.allreduce(host.rank() == 0 ? host.size() : 0, Reduction::sum), ranks);
}

TEST_F(Groups, MessagesNameRanksOfTheirOwnGroup) {
  Group reversed = world.split(0, -me);
  const auto mirrored = [&](Rank rank) { return ranks - 1 - rank; };
  const Bytes sent = pattern(rendezvous_size, me);
  Bytes received(rendezvous_size);
  Request send = reversed.send_async(mirrored(next), 1, sent);
  EXPECT_TRUE(
      describes(reversed.receive(any_source, 1, received), mirrored(previous), 1, sent.size()));
  EXPECT_TRUE(same(received, pattern(rendezvous_size, previous)));
  send.wait();

  Group alone = world.split(me);
  EXPECT_ERROR(invalid_rank, alone.send(1, 1, {}));
  EXPECT_ERROR(invalid_rank, alone.job_rank(1));
}

TEST_F(Groups, NoWildcardTakesAnotherGroupsMessage) {
  Group first = world.duplicate();
  Group second = first.duplicate();
  Word word = 0;
  Request in_first = first.receive_async(any_source, any_tag, std::span(&word, 1));
  send_word(world, next, 1, 10);
  send_word(second, next, 1, 30);
  EXPECT_EQ(receive_word(second, any_source, any_tag), 30U);
  EXPECT_EQ(receive_word(world, any_source, any_tag), 10U);
  EXPECT_FALSE(in_first.test());
  world.barrier();
  send_word(first, next, 1, 20);
  in_first.wait();
  EXPECT_EQ(word, 20U);
}

TEST_F(Groups, RanksThatHaveMadeDifferentNumbersOfThemStillMeet) {
  Group alone = world.split(me);
  std::vector<Group> extra(me);
  for (Group& group : extra) group = alone.duplicate();
  Group together = world.duplicate();
  send_word(together, next, 1, me);
  EXPECT_EQ(receive_word(together, previous, 1), static_cast<Word>(previous));
}

TEST_F(Groups, RequestsAndMatchedMessagesOutliveTheirGroup) {
  const Bytes sent = pattern(rendezvous_size, me);
  Bytes received(rendezvous_size);
  Group group = world.duplicate();
  std::array requests{group.send_async(next, 1, sent), group.send_async(next, 2, sent),
                      group.receive_async(previous, 1, received)};
  Message message = group.matched_probe(previous, 2);
  group = {};
  const std::span<const std::byte> bytes = message.bytes();
  wait_all(requests);
  EXPECT_TRUE(same(received, pattern(rendezvous_size, previous)));
  EXPECT_TRUE(std::ranges::equal(bytes, std::as_bytes(std::span(received))));
}

TEST_F(Groups, ASendThatWaitsForARankThatLeftTheGroupFails) {
  REQUIRE_RANKS(2);
  Group group = world.duplicate();
  if (me == 0) {
    Request before = group.send_synchronous_async(1, 1, {});
    EXPECT_ERROR(peer_lost, before.wait());
    EXPECT_ERROR(peer_lost, group.send_synchronous(1, 2, {}));
  } else if (me == 1) {
    group.probe(0, 1);
    group = {};
  }
}

TEST_F(Groups, WhatALeftGroupNeverReceivedIsFreedAndReachesNoLaterGroup) {
  const std::uint64_t held_before = node.counters().unexpected_bytes;
  for (Word round = 0; round < 20; ++round) {
    Group group = world.duplicate();
    send_word(group, next, 1, round);
    send_word(group, next, 1, ~round);
    EXPECT_EQ(receive_word(group, any_source, any_tag), round);
    group.probe(previous, 1);
  }
  // A neighbour's barrier may be early.
  EXPECT_LE(node.counters().unexpected_bytes, held_before + std::uint64_t{256} * ranks);
}

TEST_F(Groups, AnEmptyOrMovedFromOneRefusesEveryCall) {
  Group moved = world.duplicate();
  Group taker = std::move(moved);
  Group empty;
  Status status;
  for (Group* group : {&empty, &moved}) {  // NOLINT(bugprone-use-after-move)
    EXPECT_EQ(group->size(), 0);
    EXPECT_ERROR_NAMING(invalid_argument, "empty", group->send(0, 1, {}));
    EXPECT_ERROR(invalid_argument, group->receive(any_source, 1, {}));
    EXPECT_ERROR(invalid_argument, group->barrier());
    EXPECT_ERROR(invalid_argument, group->duplicate());
    EXPECT_ERROR(invalid_argument, group->split_by_host());
    EXPECT_EQ(group->try_send(0, 1, {}), Errc::invalid_argument);
    EXPECT_EQ(group->try_probe(any_source, 1, status), Errc::invalid_argument);
  }
  EXPECT_EQ(taker.allreduce(1, Reduction::sum), ranks);
}

TEST_F(Groups, ATimedOutCollectiveBreaksOnlyItsOwnGroup) {
  REQUIRE_RANKS(2);
  Group group = world.duplicate();
  if (me == 0) {
    EXPECT_ERROR(timed_out, group.barrier(briefly));
    EXPECT_ERROR(group_broken, group.duplicate());
  }
  EXPECT_EQ(world.allreduce(1, Reduction::sum), ranks);
}

}  // namespace
}  // namespace oriel::test
