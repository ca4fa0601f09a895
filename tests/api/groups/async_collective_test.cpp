// Collectives that give a request. Their results are tested with those of the blocking calls.
#include <array>
#include <numeric>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class AsyncCollectives : public Job {
 protected:
  const Rank last = ranks - 1;
};

TEST_F(AsyncCollectives, RunInTheOrderOfTheirCallsAndPairWithBlockingOnes) {
  std::array<Word, 1> sum{Word(me)};
  Bytes data = pattern(rendezvous_size, me);
  std::vector<Rank> all(ranks);
  std::array<Request, 3> requests;
  requests[0] = world.allreduce_async(sum, Reduction::sum);
  me == 0 ? world.broadcast(last, data) : void(requests[1] = world.broadcast_async(last, data));
  requests[2] = world.allgatherv_async(std::span(&me, 1), all, std::vector<std::size_t>(ranks, 1));
  EXPECT_FALSE(requests[2].cancel());
  EXPECT_EQ(world.allreduce(1, Reduction::sum), ranks);
  EXPECT_TRUE(test_all(requests));
  EXPECT_EQ(sum[0], Word(ranks * last / 2));
  EXPECT_TRUE(same(data, pattern(rendezvous_size, last)));
  for (Rank rank = 0; rank < ranks; ++rank) EXPECT_EQ(all[rank], rank);
}

// Rank 0 has its message only once the barrier is over, which takes its own later steps.
TEST_F(AsyncCollectives, GoOnWhileTheRankWaitsForSomethingElse) {
  REQUIRE_RANKS(2);
  if (me == last) wait_for(world, 0);
  std::array requests{world.barrier_async(), world.barrier_async()};
  if (me == 0) {
    EXPECT_FALSE(requests[0].test());
    notify(world, last);
    wait_for(world, last);
  }
  wait_all(requests);
  if (me == last) notify(world, 0);
}

TEST_F(AsyncCollectives, OfTwoGroupsMayStartInEitherOrderAndOutliveThem) {
  std::array<Rank, 2> values{me, me};
  CompletionQueue queue(node);
  {
    std::array groups{world.duplicate(), world.duplicate()};
    for (const int i : {me % 2, 1 - me % 2}) {
      queue.add(groups[i].allreduce_async(std::span(&values[i], 1), Reduction::max), i);
    }
  }
  std::array<Completed, 1> completed;
  for (int count = 0; count < 2; ++count) {
    ASSERT_EQ(queue.wait(completed), 1U);
    EXPECT_EQ(completed[0].error, no_error);
    EXPECT_EQ(values[completed[0].context], last);
  }
}

// The last rank comes late, so the others have posted their receives and sends by then.
TEST_F(AsyncCollectives, ThatAreGivenUpBreakTheGroupAndLeaveTheirBuffersAlone) {
  REQUIRE_RANKS(2);
  for (const bool times_out : {false, true}) {
    Group group = world.duplicate();
    Bytes outgoing = pattern(rendezvous_size * ranks, me);
    Bytes incoming(outgoing.size());
    if (me != last) {
      Request request = group.alltoall_async(outgoing, incoming);
      // Another rank may give up first.
      if (times_out) {
        EXPECT_THROW(request.wait(briefly), Error);
      } else if (Status status; request.try_wait(status) != Errc::group_broken) {
        request = {};
      }
      scribble(incoming);
    }
    world.barrier();
    if (me == last) {
      EXPECT_ERROR(group_broken, group.alltoall_async(outgoing, incoming).wait());
      scribble(incoming);
    }
    EXPECT_ERROR(group_broken, group.barrier());
    world.barrier();
    EXPECT_TRUE(is_scribbled(incoming));
  }
}

// No rank is ever in a wait.
TEST_F(AsyncCollectives, ThatDifferFailEvenIfTheyAreOnlyTested) {
  REQUIRE_RANKS(2);
  Group group = world.duplicate();
  std::array<Word, 1> word{};
  Request request = group.allreduce_async(word, me == last ? Reduction::max : Reduction::sum);
  Request later = group.barrier_async();
  Status status;
  EXPECT_EQ(retry([&] { return request.try_wait(status); }), Errc::invalid_argument);
  EXPECT_ERROR_NAMING(group_broken, "called allreduce (max) of 1 uint64", later.wait());
  world.barrier();
}

TEST_F(AsyncCollectives, NameARankThatDestroysTheGroupInTheirPlace) {
  REQUIRE_RANKS(2);
  Group group = world.duplicate();
  if (me == last) {
    group = {};
  } else {
    EXPECT_ERROR_NAMING(peer_lost, "rank " + std::to_string(last), group.barrier_async().wait());
  }
  world.barrier();
}

// The last rank reads its request only once the others have failed, and they wait with a deadline,
// so no deadlock is found.
TEST_F(AsyncCollectives, ThatHaveFinishedUnreadDoNotKeepADestroyedGroupAlive) {
  REQUIRE_RANKS(2);
  Group group = world.duplicate();
  Request unread;
  if (me == last) {
    unread = group.barrier_async();
    group = {};
  } else {
    group.barrier();
    EXPECT_ERROR_NAMING(peer_lost, "rank " + std::to_string(last),
                        group.barrier(std::chrono::seconds(30)));
  }
  world.barrier();
  EXPECT_NO_THROW(unread.wait());
}

}  // namespace
}  // namespace oriel::test
