// Ranks are killed among collectives, and their replays must send the same messages.
#include <algorithm>
#include <array>
#include <cstring>
#include <latch>

#include "incarnations.hpp"

namespace oriel::test {
namespace {

TEST(Collectives, OfEveryKindAreReplayed) {
  Node node;
  Group& world = node.world();
  const Rank me = world.rank();
  const std::size_t ranks = world.size();
  for (const std::size_t count : {1, 2000}) {
    using Words = std::vector<Word>;
    const std::vector<std::size_t> counts(ranks, count);
    Words mine(count, me + 1);
    Words all(count * ranks);
    world.gather(1, mine, all);
    world.broadcast(1, all);
    world.alltoallv(all, all, counts, counts);
    EXPECT_EQ(all, Words(all.size(), me + 1));
    world.alltoall(all, all);
    if (count != 1) die_in(0, 1);
    world.reduce_scatter(all, mine, Reduction::sum);
    EXPECT_EQ(mine, Words(count, (me + 1) * ranks));
    world.scan(mine, [](Word first, Word /*second*/) { return first; });
    world.exclusive_scan(mine, Reduction::sum);
    world.allgatherv(mine, all, counts);
    world.reduce(2, all, Reduction::max);
    world.scatter(2, all, mine);
    EXPECT_EQ(mine, Words(count, me * ranks));
  }

  // Only rank 1 can see that this is wrong.
  Group group = world.duplicate();
  std::vector<std::size_t> incoming(ranks);
  incoming[0] = me == 1 ? 1 : 0;
  Bytes room(incoming[0]);
  EXPECT_ERROR_NAMING(
      invalid_argument, "rank 1 called alltoallv with 1 bytes from rank 0",
      group.alltoallv(std::span(room).first(0), room, std::vector<std::size_t>(ranks), incoming));
  die_in(0, 2);
  world.barrier();
}

// The function leaves other bytes in the padding on each rank and in each incarnation, as a stack
// does.
TEST(Collectives, OfAPaddedTypeGiveTheSameBytesEverywhere) {
  struct Inner {
    char letter;
    int count;
  };
  struct Padded {
    bool is_set;
    long double sum;
    std::array<Inner, 2> inner;
    std::uint8_t last;
  };
  const auto fill_in = [](Padded& padded, int stray, int count) {
    std::memset(&padded, stray, sizeof padded);
    padded.is_set = true;
    padded.sum = count;
    for (Inner& inner : padded.inner) inner.letter = 'x', inner.count = count;
    padded.last = static_cast<std::uint8_t>(count);
  };
  const auto add = [&](const Padded& left, const Padded& right) {
    Padded result;
    fill_in(result, 1 + launched_rank() + 16 * incarnation(), left.last + right.last);
    return result;
  };
  Node node;
  Group& world = node.world();
  for (const std::size_t count : {1, 500}) {
    std::vector<Padded> values(count);
    std::vector<Padded> expected(count);
    for (Padded& value : values) fill_in(value, 0, 1);
    for (Padded& value : expected) fill_in(value, 0, world.size());
    world.allreduce(values, add);
    EXPECT_TRUE(
        std::ranges::equal(std::as_bytes(std::span(values)), std::as_bytes(std::span(expected))));
  }
  die_in(0, 0);
}

// How a collective's steps fall among the rank's own sends depends on timing. Each rank sends as
// many messages as its test has missed, and rank 0 first waits for one that needs its later steps.
TEST(Collectives, ThatAreAsynchronousTakeTheirStepsWhereTheyDidBefore) {
  Node node;
  Group& world = node.world();
  Group other = world.duplicate();
  const Rank me = world.rank();
  const int ranks = world.size();
  const Rank next = (me + 1) % ranks;
  Word round = 0;
  if (const auto saved = node.restore()) std::memcpy(&round, saved->data(), sizeof round);
  for (; round < 12; ++round) {
    if (round == 4) node.checkpoint(std::span(&round, 1));
    std::vector<Word> values(round % 2 == 0 ? 1 : 3000, round);
    CompletionQueue queue(node);
    Request sum = world.allreduce_async(values, Reduction::sum);
    queue.add(other.barrier_async(), round);
    if (round == 2) {
      EXPECT_ERROR(invalid_argument, node.checkpoint({}));
    }
    if (round % 3 == 0) {
      EXPECT_EQ(world.allreduce(1, Reduction::sum), ranks);
    }
    if (round == 3) die_in(0, 0);
    if (round == 7) die_in(0, 1);
    if (me == 0) wait_for(world, 1);
    Word misses = 0;
    while (!sum.test(std::chrono::microseconds(100))) send_word(world, next, 1, ++misses);
    send_word(world, next, 1, 0);
    if (me == 1) notify(world, 0);
    if (round == 10) die_in(1, 1);
    EXPECT_EQ(values, std::vector<Word>(values.size(), round * ranks));
    for (Word count = 1;; ++count) {
      const Word got = receive_word(world, (me + ranks - 1) % ranks, 1);
      if (got == 0) break;
      EXPECT_EQ(got, count);
    }
    std::array<Completed, 1> completed;
    if (round % 4 != 1) {  // otherwise the queue's destructor waits
      EXPECT_EQ(queue.wait(completed), 1U);
    }
  }
}

TEST(Collectives, InFlightOutliveTheirGroup) {
  Node node;
  std::vector<Word> values(3000, 1);
  Request sum = node.world().duplicate().allreduce_async(values, Reduction::sum);
  die_in(0, 1);
  node.world().barrier();
  sum.wait();
  die_in(0, 0);
  EXPECT_EQ(values, std::vector<Word>(values.size(), node.world().size()));
}

// The tests are more events than a remote logger's client would hold back.
TEST(Collectives, InFlightFailWhenTheNodeClosesAndNothingMoreIsLogged) {
  std::vector<Error> failures;
  {
    Node node({.failure_handler = [&](const Error& failure) { failures.push_back(failure); }});
    Group& world = node.world();
    std::array<Word, 1> word{};
    if (world.rank() == 1) {
      Request sum = world.allreduce_async(word, Reduction::sum);
      EXPECT_ERROR_NAMING(peer_lost, "rank 0", sum.wait());
      return;
    }
    std::vector<Request> receives(500);
    for (Request& receive : receives) receive = world.receive_async(0, 1, {});
    const Request sum = world.allreduce_async(word, Reduction::sum);
    die_in(0, 0);
    node.close();
    for (Request& receive : receives) EXPECT_ERROR(peer_lost, receive.test());
  }
  ASSERT_EQ(failures.size(), 1U);
  EXPECT_ERROR_NAMING(group_broken, "allreduce", [&] { throw Error(failures[0]); }());
}

/// Rank 1 finishes a sum before it receives, so rank 0's synchronous sends need the sum's steps.
class SendsBesideASum : public ::testing::Test {
 protected:
  void sum_and_receive(int messages) {
    wait_for(world, 0);
    EXPECT_EQ(world.allreduce(Word{1}, Reduction::sum), 2U);
    for (int count = 0; count < messages; ++count) world.receive(0, 1, {});
  }

  Node node;
  Group& world = node.world();
  std::array<Word, 1> sum{1};
};

// The test can take no step, since rank 1 has not begun. The main thread is not seen to be blocked.
TEST_F(SendsBesideASum, InTheThreadThatLastTestedIt) {
  if (world.rank() == 1) return sum_and_receive(1);
  Request request = world.allreduce_async(sum, Reduction::sum);
  std::latch sent(1);
  const std::jthread worker([&] {
    EXPECT_FALSE(request.test());
    notify(world, 1);
    world.send_synchronous(1, 1, {});
    sent.count_down();
  });
  sent.wait();
  request.wait();
  EXPECT_EQ(sum[0], 2U);
  die_in(0, 0);
}

// In a replay the worker's send is done at once, but the steps must still follow the late message.
TEST_F(SendsBesideASum, InAThreadThatTheMainOneJoins) {
  if (world.rank() == 1) {
    sum_and_receive(1);
    return void(world.receive(0, 2, {}));
  }
  Request request = world.allreduce_async(sum, Reduction::sum);
  std::latch started(1);
  std::jthread worker([&] {
    notify(world, 1);
    Request sent = world.send_synchronous_async(1, 1, {});
    started.count_down();
    sent.wait();
  });
  started.wait();
  std::this_thread::sleep_for(5 * briefly);
  world.send(1, 2, {});
  worker.join();
  request.wait();
  EXPECT_EQ(sum[0], 2U);
  die_in(0, 0);
  die_in(1, 0);
}

// At first the worker is never alone, and here rank 1 receives before the sum. Then both ranks die.
// In the replay the worker is alone and waits for long, but must leave the steps where they were.
TEST_F(SendsBesideASum, TakeNoStepsInAReplayIfTheyTookNoneBefore) {
  const bool is_replay = incarnation() != 0;
  if (world.rank() == 1) {
    if (is_replay) std::this_thread::sleep_for(20 * briefly);
    world.receive(0, 1, {});
    EXPECT_EQ(world.allreduce(Word{1}, Reduction::sum), 2U);
    await_flag("summed");
    raise_flag("dying");
    return die_in(0, 1);
  }
  Request request = world.allreduce_async(sum, Reduction::sum);
  std::latch sent(1);
  std::jthread worker([&] {
    world.send_synchronous(1, 1, {});
    sent.count_down();
  });
  if (!is_replay) sent.wait();
  worker.join();
  request.wait();
  EXPECT_EQ(sum[0], 2U);
  raise_flag("summed");
  await_flag("dying");
  die_in(0, 0);
}

TEST_F(SendsBesideASum, AreNotHeldBackInAThreadThatTheMainOneJoins) {
  constexpr int count = 4200;
  Bytes bytes(eager_limit + 1);
  if (world.rank() == 1) {
    sum_and_receive(0);
    for (int received = 0; received < count; ++received) world.receive(0, 1, bytes);
    return;
  }
  Request request = world.allreduce_async(sum, Reduction::sum);
  in_threads(1, [&](int /*thread*/) {
    notify(world, 1);
    for (int sent = 0; sent < count; ++sent) world.send(1, 1, bytes);
  });
  request.wait();
  EXPECT_EQ(sum[0], 2U);
}

TEST_F(SendsBesideASum, InTwoOtherThreadsAtOnce) {
  if (world.rank() == 1) return sum_and_receive(2);
  const Request request = world.allreduce_async(sum, Reduction::sum);
  notify(world, 1);
  in_threads(2, [&](int /*thread*/) { EXPECT_THROW(world.send_synchronous(1, 1, {}), Error); });
}

}  // namespace
}  // namespace oriel::test
