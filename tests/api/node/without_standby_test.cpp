// What shows only when the caller alone polls. Each test runs in a job of its own.
#include <array>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

TEST(WithoutStandby, NoThreadIsStartedForIt) {
  const auto threads_with = [](const char* progress) {
    Node node({.progress = progress});
    exercise(node.world());
    return proc_figure("/proc/self/status", "Threads:");
  };
  const std::size_t without = threads_with("caller,standby=off");
  EXPECT_LT(without, threads_with("caller"));
}

TEST(WithoutStandby, TheCoalescingSizeSaysHowManyFramesSmallPutsTake) {
  constexpr Word puts = 400;
  Node node({.progress = "caller,standby=off"});
  std::array<Word, 1> memory{};
  auto window = Window<Word>::create(node.world(), memory);
  const auto frames_under = [&](std::size_t size) {
    window.set_options({.coalescing_size = size});
    auto epoch = window.lock(1 - node.world().rank(), Lock::shared);
    const Word before = node.counters().frames_sent;
    for (Word word = 0; word < puts && node.world().rank() == 0; ++word) epoch.put(0, word);
    epoch.unlock();
    return node.counters().frames_sent - before;
  };
  const std::array frames{frames_under(0), frames_under(100), frames_under(1440)};
  if (node.world().rank() != 0) return;
  EXPECT_GE(frames[0], puts);
  EXPECT_GT(frames[1], puts * sizeof(Word) / 100);
  EXPECT_LT(frames[1], puts / 2);
  EXPECT_LT(frames[2], frames[1] / 3);
}

// Each round ends its frame where the last one did, and goes on at the place where that stopped.
TEST(WithoutStandby, AdjoiningPutsTravelAsOneAndEachLandsInItsPlace) {
  constexpr Word puts = 4000;
  Node node({.progress = "caller,standby=off"});
  std::vector<Word> memory(2 * puts);
  auto window = Window<Word>::create(node.world(), memory);
  const auto frames_with = [&](Word stride, Word flush_every) {
    auto epoch = window.lock(1, Lock::shared);
    const Counters before = node.counters();
    for (Word i = 0; i < puts; ++i) {
      epoch.put(i * stride, i + stride * flush_every);
      if ((i + 1) % flush_every == 0) epoch.flush();
    }
    const Counters after = node.counters();
    std::vector<Word> seen(memory.size());
    epoch.get(0, seen);
    for (Word i = 0; i < puts; ++i) EXPECT_EQ(seen[i * stride], i + stride * flush_every) << i;
    return after.frames_sent - before.frames_sent - (after.frames_resent - before.frames_resent);
  };
  if (node.world().rank() == 0) {
    frames_with(1, 1);
    frames_with(1, 3);
    EXPECT_LT(frames_with(1, puts), frames_with(2, puts) * 3 / 4);
  }
  node.world().barrier();
}

// No engine runs between the two calls, so the large one cannot be over when the small one starts.
TEST(WithoutStandby, OnlyWithoutOrderingDoesASmallAtomicPassALargeOne) {
  Node node({.progress = "caller,standby=off"});
  const std::vector<Word> ones(mebibyte, 1);
  for (const bool is_ordered : {true, false}) {
    std::vector<Word> memory(ones.size());
    auto window = Window<Word>::create(node.world(), memory, {.accumulate_ordering = is_ordered});
    if (node.world().rank() != 0) continue;
    auto epoch = window.lock(1, Lock::exclusive);
    epoch.accumulate_async(0, ones, Reduction::sum);
    EXPECT_EQ(epoch.fetch_add(ones.size() - 1, 1), is_ordered ? 1U : 0U);
    epoch.flush();
    EXPECT_EQ(epoch.get(ones.size() - 1), 2U);
  }
}

TEST(WithoutStandby, PollingAndTheTryFormsAloneMakeProgress) {
  constexpr Word rounds = 50;
  Node node({.progress = "caller,standby=off"});
  Group& world = node.world();
  std::array<Word, 1> memory{};
  auto window = Window<Word>::create(world, memory);
  if (world.rank() == 0) {
    auto epoch = window.lock(1, Lock::exclusive);
    for (Word round = 1; round <= rounds; ++round) {
      ASSERT_EQ(retry([&] { return epoch.try_put(0, std::span(&round, 1)); }), no_error);
      ASSERT_EQ(retry([&] { return epoch.try_flush(); }), no_error);
    }
    Message message;
    EXPECT_EQ(retry([&] { return world.try_matched_probe(1, 1, message); }), no_error);
    EXPECT_TRUE(describes(message.status(), 1, 1, sizeof(Word)));
  } else {
    bool moved = false;
    for (; window.local()[0] != rounds; std::this_thread::yield()) moved |= node.poll();
    EXPECT_TRUE(moved);
    EXPECT_EQ(retry([&] { return world.try_send(0, 1, window.local()); }), no_error);
  }
}

}  // namespace
}  // namespace oriel::test
