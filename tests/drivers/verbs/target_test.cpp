// The target's CPU does nothing for an access, and what it has revoked stays out of reach.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "../../api/harness.hpp"
#include "spy.hpp"

namespace oriel::test {
namespace {

bool are_all_threads_stopped(pid_t process) {
  const std::filesystem::directory_iterator threads("/proc/" + std::to_string(process) + "/task");
  return std::all_of(begin(threads), end(threads), [](const std::filesystem::path& thread) {
    std::string line;
    std::getline(std::ifstream(thread / "stat"), line);
    return line.find(") T ") != std::string::npos;
  });
}

class StoppedTarget : public WindowJob {};
FOR_FLAVOURS(StoppedTarget, Flavour::allocate, Flavour::create, Flavour::dynamic);

// The first contact is the making of the window.
TEST_P(StoppedTarget, TakesLocksPutsGetsAndAtomics) {
  const std::vector<Word> large(rendezvous_size, 9);
  for (const bool by_word : {false, true}) {
    auto window = make_window(2 + large.size(), {.word_atomics = by_word});
    if (me == 1) {
      send_word(world, 0, 1, getpid());
      wait_for(world, 0);
      EXPECT_EQ(window.local()[0], 7U);
      EXPECT_EQ(window.local()[1], 6U);
      EXPECT_TRUE(std::ranges::equal(window.local().subspan(2), large));
      continue;
    }
    const auto target = static_cast<pid_t>(receive_word(world, 1, 1));
    ASSERT_EQ(kill(target, SIGSTOP), 0);
    while (!are_all_threads_stopped(target)) std::this_thread::yield();
    Word total = 0;
    for (const Lock mode : {Lock::exclusive, Lock::shared}) {
      auto epoch = window.lock(1, mode);
      epoch.put(0, 7);
      epoch.put(2, large);
      epoch.flush();
      EXPECT_EQ(epoch.get(0), 7U);
      EXPECT_EQ(epoch.fetch_add(1, 3), total);
      total += 3;
      epoch.unlock();
    }
    EXPECT_TRUE(are_all_threads_stopped(target));
    ASSERT_EQ(kill(target, SIGCONT), 0);
    notify(world, 1);
  }
}

class Revoking : public Job {};

TEST_F(Revoking, FreeingAWindowUnpinsAllOfIt) {
  std::array<Word, 4> memory{};
  Window<Word>::allocate(world, 1).lock(next, Lock::shared).put(0, 1);
  const std::size_t before = registrations_live();
  auto created = Window<Word>::create(world, std::span(memory).first(2));
  auto dynamic = Window<Word>::create_dynamic(world);
  dynamic.attach(0, std::span(memory).last(2));
  EXPECT_GT(registrations_live(), before);
  created.free();
  dynamic.free();
  EXPECT_EQ(registrations_live(), before);
}

// The origin still knows the old regions, so it is the device that refuses. That breaks the queue
// pair under the other window's operations.
TEST_F(Revoking, ADetachedRegionIsUntouchedAndAccessesBehindItHappenOnce) {
  const std::vector<Word> large(rendezvous_size, 5);
  std::vector<Word> first(large.size());
  std::vector<Word> second(large.size());
  auto window = Window<Word>::create_dynamic(world, {.word_atomics = true});
  auto other = Window<Word>::allocate(world, 1 + large.size(), {.word_atomics = true});
  auto epoch = window.lock(next, Lock::shared);
  auto other_epoch = other.lock(next, Lock::shared);
  const auto access_both = [&](bool adds) {
    world.barrier();
    other_epoch.accumulate(0, 1, Reduction::sum);
    adds ? epoch.accumulate(0, 5, Reduction::sum) : epoch.put_async(0, large);
    (void)other_epoch.put_request(1, large);
    for (int i = 0; i < 9; ++i) other_epoch.accumulate(0, 1, Reduction::sum);
    other_epoch.flush();
  };

  for (const bool adds : {false, true}) {
    window.attach(0, first);
    world.barrier();
    EXPECT_EQ(epoch.get(0), 0U);
    world.barrier();
    window.detach(0);
    window.attach(0, second);
    access_both(adds);
    epoch.flush();
    world.barrier();
    EXPECT_EQ(second[0], adds ? 10U : 5U);

    window.detach(0);
    access_both(adds);
    EXPECT_ERROR(not_attached, epoch.flush());
    world.barrier();
    EXPECT_EQ(second[0], adds ? 10U : 5U);
  }
  EXPECT_EQ(first, std::vector<Word>(large.size()));
  EXPECT_EQ(other.local()[0], 40U);
  EXPECT_TRUE(std::ranges::equal(other.local().subspan(1), large));
}

TEST_F(Revoking, AGetFollowsItsRegionAndOneThatFindsNoneChangesNothing) {
  std::array<Word, 2> memory{5, 6};
  auto window = Window<Word>::create_dynamic(world);
  auto other = Window<Word>::allocate(world, 1, {.word_atomics = true});
  auto epoch = window.lock(next, Lock::shared);
  auto other_epoch = other.lock(next, Lock::shared);
  Word seen = 0;
  const auto get_and_count = [&] {
    world.barrier();
    epoch.get_async(0, {&seen, 1});
    other_epoch.fetch_add(0, 1);
  };
  for (Word& region : memory) {
    window.attach(0, {&region, 1});
    get_and_count();
    epoch.flush_local();
    EXPECT_EQ(std::exchange(seen, 0), region);
    world.barrier();
    window.detach(0);
  }
  get_and_count();
  EXPECT_ERROR(not_attached, epoch.flush_local());
  EXPECT_EQ(seen, 0U);
  EXPECT_EQ(other_epoch.fetch_add(0, 0), 3U);
}

TEST_F(Revoking, OperationsThatFollowTheirRegionKeepTheirOrder) {
  std::array<Word, 3> memory{};
  auto window = Window<Word>::create_dynamic(world);
  auto epoch = window.lock(next, Lock::shared);
  for (Word& region : memory) {
    window.attach(0, {&region, 1});
    world.barrier();
    for (const Word value : {1, 2, 3}) epoch.put(0, value);
    EXPECT_EQ(epoch.get(0), 3U);
    epoch.flush();
    world.barrier();
    window.detach(0);
    EXPECT_EQ(region, 3U);
  }
}

TEST_F(Revoking, AnAtomicOnAFreedWindowSpoilsNoLaterOne) {
  auto healthy = Window<Word>::allocate(world, 1);
  if (me == 1) {
    const auto make_and_unwind = [&] {
      const auto window = Window<Word>::allocate(world, 1);
      wait_for(world, 0);
      throw Unwind();
    };
    EXPECT_THROW(make_and_unwind(), Unwind);
    notify(world, 0);
    return;
  }
  {
    auto window = Window<Word>::allocate(world, 1);
    auto epoch = window.lock(1, Lock::shared);
    notify(world, 1);
    wait_for(world, 1);
    EXPECT_ERROR(window_freed, epoch.fetch_add(0, 1));
  }
  for (Word round = 0; round < 2; ++round) {
    EXPECT_EQ(healthy.lock(1, Lock::shared).fetch_add(0, 1), round);
  }
}

TEST_F(Revoking, RegionsThatComeAndGoAreFollowedFromLogToLog) {
  std::array<Word, 2> memory{};
  auto window = Window<Word>::create_dynamic(world);
  window.attach(0, std::span(memory).first(1));
  for (Word round = 1; round <= 4; ++round) {
    for (int churn = 0; churn < 50; ++churn) {
      window.attach(100, std::span(memory).last(1));
      window.detach(100);
    }
    window.attach(round, std::span(memory).last(1));
    world.barrier();
    auto epoch = window.lock(next, Lock::exclusive);
    epoch.put(0, round);
    epoch.put(round, round);
    EXPECT_ERROR(not_attached, epoch.get(100));
    epoch.unlock();
    world.barrier();
    EXPECT_EQ(memory, (std::array{round, round}));
    window.detach(round);
  }
}

// Ranks 0 and 1 share memory, and rank 2 is joined to them by the device alone.
TEST(Mixed, NeighboursAndStrangersShareOneLockAndOneCounter) {
  Node node({.wire = launched_rank() < 2 ? "shm+verbs" : "verbs"});
  Group& world = node.world();
  Group host = world.split(world.rank() / 2, 0);
  EXPECT_EQ(Window<Word>::allocate(host, 1).path(0),
            world.rank() < 2 ? Path::mapped : Path::hardware);

  constexpr Word rounds = 20;
  auto window = Window<Word>::allocate(world, 2);
  EXPECT_EQ(window.path(0), Path::hardware);
  for (Word round = 0; round < rounds; ++round) {
    window.lock(0, Lock::shared).accumulate(1, 1, Reduction::sum);
    auto epoch = window.lock(0, Lock::exclusive);
    epoch.put(0, epoch.get(0) + 1);
  }
  world.barrier();
  for (const std::size_t index : {0, 1}) {
    EXPECT_EQ(window.lock(0, Lock::shared).get(index), rounds * world.size());
  }
}

}  // namespace
}  // namespace oriel::test
