// Ranks are killed among collectives, and their replays must send the same messages.
#include <array>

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

}  // namespace
}  // namespace oriel::test
