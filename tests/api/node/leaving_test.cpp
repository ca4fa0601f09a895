// Leaving a job, with work or windows left over. Each test runs in a job of its own.
#include <array>
#include <optional>

#include "../harness.hpp"

namespace oriel::test {
namespace {

TEST(Leaving, ARankThatLeavesFirstStillDeliversWhatItGaveUp) {
  Node node;
  Group& world = node.world();
  const Bytes data = pattern(zero_copy_size, 1);
  if (world.rank() == 1) {
    (void)world.send_async(0, 1, data);
    return;
  }
  Bytes inbox(data.size());
  world.receive(1, 1, inbox);
  EXPECT_TRUE(same(inbox, data));
}

TEST(Leaving, ByAnExceptionDeliversWhatWasSentAndThenGivesPeerLost) {
  std::array<Word, 1> memory{};  // a mapped part would outlive its owner
  if (launched_rank() == 1) {
    return unwind_from([&] {
      Node node;
      const auto window = Window<Word>::create(node.world(), memory);
      wait_for(node.world(), 0);
      send_word(node.world(), 0, 1, 7);
      throw Unwind();
    });
  }
  Node node;
  Group& world = node.world();
  auto window = Window<Word>::create(world, memory);
  auto epoch = window.lock(1, Lock::exclusive);
  epoch.flush();
  Request posted = world.receive_async(1, 2, {});
  notify(world, 1);
  EXPECT_EQ(receive_word(world, 1, 1), 7U);
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", posted.wait());
  EXPECT_ERROR(peer_lost, world.receive(1, 2, {}));
  EXPECT_ERROR(peer_lost, world.probe(1, 2));
  EXPECT_ERROR(peer_lost, world.send(1, 2, {}));
  EXPECT_EQ(world.try_send(1, 2, {}), Errc::peer_lost);
  EXPECT_ERROR(peer_lost, (epoch.put(0, 1), epoch.flush()));
  EXPECT_ERROR(peer_lost, world.barrier());
}

TEST(Leaving, AWindowByAnExceptionClosesItToOthersAndTheGroupGoesOn) {
  Node node;
  Group& world = node.world();
  if (world.rank() == 1) {
    unwind_from([&] {
      const auto window = Window<Word>::allocate(world, 1);
      wait_for(world, 0);
      throw Unwind();
    });
    notify(world, 0);
  } else {
    auto window = Window<Word>::allocate(world, 1);
    notify(world, 1);
    wait_for(world, 1);
    // An epoch's destructor cannot throw, so the window's next call does.
    const auto put_and_leave_scope = [&] { window.lock(1, Lock::exclusive).put(0, 1); };
    EXPECT_ERROR(window_freed, (put_and_leave_scope(), window.sync()));
    EXPECT_ERROR(window_freed, window.lock(1, Lock::shared).get(0));
    EXPECT_ERROR(group_broken, window.free());
  }
  EXPECT_EQ(world.allreduce(1, Reduction::sum), 2);
}

TEST(Leaving, NamesTheWindowsThatWereNotFreed) {
  std::vector<Window<Word>> left;
  ::testing::internal::CaptureStderr();
  {
    Node node;
    left.push_back(Window<Word>::allocate(node.world(), 3));
    Window<Word>::allocate(node.world(), 1).free();
    left.push_back(Window<Word>::create_dynamic(node.world()));
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "oriel: rank " + std::to_string(launched_rank()) +
                " left the job with 2 windows not freed: number 1 (allocated, 24 bytes), "
                "number 3 (dynamic, 0 bytes)\n");
  EXPECT_ERROR(window_freed, left[0].lock(0, Lock::shared));
}

TEST(Leaving, ServesAWindowThatWasNotFreedUntilAllHaveLeft) {
  std::optional<Window<Word>> window;
  Node node;
  window = Window<Word>::allocate(node.world(), 1);
  if (node.world().rank() == 0) return;
  // This fails only once rank 0 is leaving.
  EXPECT_ERROR_NAMING(peer_lost, "rank 0", window->fence());
  auto epoch = window->lock(0, Lock::exclusive);
  epoch.put(0, 7);
  epoch.flush();
  EXPECT_EQ(epoch.get(0), 7U);

  // More notifications than any rank would hold unread.
  const std::array<Word, 1> word{};
  const auto flood = [&] {
    for (int count = 0; count < 1'000'000; ++count) epoch.put_notify(0, word, 1);
  };
  EXPECT_ERROR(peer_lost, flood());
}

}  // namespace
}  // namespace oriel::test
