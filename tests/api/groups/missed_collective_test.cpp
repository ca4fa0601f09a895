// Ranks that miss a collective call or its deadline. Each test runs in a job of its own.
#include <array>

#include "../harness.hpp"

namespace oriel::test {
namespace {

TEST(OutOfStep, AMissedFenceOrExposureFailsThePartnerAndBreaksOnlyItsWindow) {
  Node node;
  Group& world = node.world();
  const std::array other{1 - world.rank()};
  auto fenced = Window<Word>::allocate(world, 1);
  auto posted = Window<Word>::allocate(world, 1);
  if (world.rank() == 0) {
    EXPECT_ERROR(timed_out, fenced.fence(Promise::none, briefly));
    EXPECT_ERROR(timed_out, posted.start(other).complete(briefly));
    notify(world, 1);
  } else {
    wait_for(world, 0);
    EXPECT_ERROR(group_broken, fenced.fence().fence());
    EXPECT_ERROR(group_broken, posted.post(other).wait());
  }
  EXPECT_EQ(world.allreduce(1, Reduction::sum), 2);
}

TEST(OutOfStep, ATimedOutCollectiveBreaksLaterOnesButNotMessages) {
  Node node;
  Group& world = node.world();
  if (world.rank() == 1) {
    EXPECT_EQ(receive_word(world, 0, 1), 7U);
    return;
  }
  std::array<Word, 2> words{};
  EXPECT_ERROR(timed_out, world.barrier(briefly));
  EXPECT_ERROR(group_broken, world.barrier());
  EXPECT_ERROR(group_broken, world.broadcast(0, words));
  EXPECT_ERROR(group_broken, world.allgather(std::span(words).first(1), words));
  EXPECT_ERROR(group_broken, world.allreduce(words, Reduction::sum));
  EXPECT_ERROR(group_broken, Window<Word>::allocate(world, 1));
  send_word(world, 1, 1, 7);
}

TEST(OutOfStep, EveryCollectiveKeepsItsDeadline) {
  std::array<Word, 2> words{};
  const std::vector<std::function<void(Group&)>> calls{
      [&](Group& world) { world.broadcast(1, words, briefly); },
      [&](Group& world) { world.allgather(std::span(words).first(1), words, briefly); },
      [&](Group& world) { world.allreduce(words, Reduction::sum, briefly); },
      [&](Group& world) { (void)Window<Word>::allocate(world, 1, {}, briefly); },
      [&](Group& world) { (void)Window<Word>::create(world, words, {}, briefly); }};
  for (const auto& call : calls) {
    Node node;
    if (node.world().rank() == 0) {
      EXPECT_ERROR(timed_out, call(node.world()));
      notify(node.world(), 1);
    } else {
      wait_for(node.world(), 0);  // leaving would fail the call
    }
  }
}

TEST(OutOfStep, FreeingAWindowKeepsItsDeadline) {
  Node node;
  unwind_from([&world = node.world()] {
    auto window = Window<Word>::allocate(world, 1);
    if (world.rank() == 0) {
      EXPECT_ERROR(timed_out, window.free(briefly));
      notify(world, 1);
    } else {
      wait_for(world, 0);
    }
    throw Unwind();
  });
}

}  // namespace
}  // namespace oriel::test
