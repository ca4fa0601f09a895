// Several nodes, and so several engines, at once in one process.
#include <array>

#include "tests/api/harness.hpp"

namespace oriel::test {
namespace {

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
