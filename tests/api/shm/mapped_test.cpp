// Allocated windows between ranks that are stopped, killed or short of cores.
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <numeric>
#include <vector>

#include "tests/api/shm/job.hpp"

namespace oriel::test {
namespace {

using Word = std::uint64_t;

bool maps(const std::string& name) {
  std::ifstream file("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(file), {}).find(name) != std::string::npos;
}

TEST(AutoWire, IsTheDefaultAndSharesMemory) {
  const Job job(2);
  const auto rank = [&](Rank number) {
    unsetenv("ORIEL_WIRE");
    Options options = job.options_of(number);
    options.wire.reset();
    Node node(options);
    EXPECT_TRUE(maps("/memfd:oriel-rings"));
    EXPECT_EQ(node.world().split_by_host().size(), 2);
    const auto window = Window<Word>::allocate(node.world(), 1);
    EXPECT_TRUE(maps("/memfd:oriel-window"));
  };
  Child first([&] { rank(0); });
  Child second([&] { rank(1); });
  EXPECT_TRUE(first.passes());
  EXPECT_TRUE(second.passes());
}

void use_every_operation(Window<Word>& window, const std::vector<Word>& values) {
  auto target = window.lock(1, Lock::exclusive);
  target.put(0, 40);
  EXPECT_EQ(target.get(0), 40U);
  EXPECT_EQ(target.fetch_add(0, 2), 40U);
  EXPECT_EQ(target.compare_swap(0, 42, 6), 42U);
  target.accumulate(0, 7, Reduction::product);
  target.put(1, std::span(values));
  target.flush();
  target.unlock();

  std::vector<Word> back(values.size());
  auto all = window.lock_all();
  all[1].get(1, std::span(back));
  all.unlock();
  EXPECT_TRUE(back == values);
}

class StoppedTarget : public ::testing::TestWithParam<bool> {};

TEST_P(StoppedTarget, HoldsUpNoLockOrOperation) {
  std::vector<Word> values(100'000);
  std::iota(values.begin(), values.end(), 1);
  const Flag is_made;
  const Flag is_stopped;
  const Flag is_done;
  Job job(2);
  const auto body = [&](Node& node) {
    auto window =
        Window<Word>::allocate(node.world(), 1 + values.size(), {.word_atomics = GetParam()});
    if (node.world().rank() == 0) {
      is_made.raise();
      is_stopped.wait();
      use_every_operation(window, values);
      is_done.raise();
    }
    node.world().barrier();
    if (node.world().rank() == 0) return;
    EXPECT_EQ(window.local()[0], 42U);
    EXPECT_TRUE(std::ranges::equal(window.local().subspan(1), values));
  };
  Child& origin = job.start(0, body);
  Child& target = job.start(1, body);
  is_made.wait();
  target.stop();
  is_stopped.raise();
  is_done.wait();
  target.resume();
  EXPECT_TRUE(origin.passes());
  EXPECT_TRUE(target.passes());
}

INSTANTIATE_TEST_SUITE_P(WordAtomics, StoppedTarget, ::testing::Bool());

/// Rank 2 is killed with a lock on rank 1, which is stopped. `waiter` has asked for the same.
void kill_the_holder(Lock held, const std::function<void(Window<Word>&, Epoch<Word>&)>& waiter) {
  const Flag is_held;
  const Flag is_asked_for;
  const Flag is_done;
  Job job(3);
  const auto make = [](Node& node) { return Window<Word>::allocate(node.world(), 1); };
  Child& survivor = job.start(0, [&](Node& node) {
    auto window = make(node);
    is_held.wait();
    auto epoch = window.lock(1, Lock::exclusive);
    EXPECT_EQ(epoch.try_flush(), Errc::would_block);
    is_asked_for.raise();
    waiter(window, epoch);
    is_done.raise();
  });
  Child& owner = job.start(1, [&](Node& node) {
    const auto window = make(node);
    is_done.wait();
  });
  Child& holder = job.start(2, [&](Node& node) {
    auto window = make(node);
    const auto epoch = window.lock(1, held);
    static_cast<void>(epoch.get(0));
    is_held.raise();
    pause();
  });
  is_asked_for.wait();
  owner.stop();
  holder.kill();
  is_done.wait();
  owner.resume();
  EXPECT_TRUE(survivor.passes());
  EXPECT_TRUE(owner.passes());
}

TEST(KilledHolder, OfAnExclusiveLockGivesTheWaiterAnError) {
  kill_the_holder(Lock::exclusive, [](Window<Word>& window, Epoch<Word>& epoch) {
    EXPECT_EQ(error_of([&] { epoch.unlock(); }), Errc::owner_died);
    EXPECT_EQ(error_of([&] { window.lock(1, Lock::shared).unlock(); }), Errc::owner_died);
    EXPECT_FALSE(error_of([&] { window.lock(0, Lock::exclusive).unlock(); }));
  });
}

TEST(KilledHolder, OfASharedLockLetsTheWaiterIn) {
  kill_the_holder(Lock::shared, [](Window<Word>& /*window*/, Epoch<Word>& epoch) {
    epoch.put(0, 7);
    EXPECT_EQ(epoch.get(0), 7U);
    epoch.unlock();
  });
}

// Each round's kill finds the victim somewhere else, at times inside a spin lock.
TEST(KilledRank, AtAnyMomentLeavesItsPartAndItsLocksUsable) {
  for (int round = 0; round < 8; ++round) {
    const Flag is_busy;
    const Flag is_dead;
    Job job(2);
    const auto body = [&](Node& node) {
      const std::vector<Word> ones(round % 2 == 0 ? 1 : 8192, 1);
      auto window = Window<Word>::allocate(node.world(), ones.size());
      while (node.world().rank() == 1) {
        window.lock(1, Lock::shared).accumulate(0, std::span(ones), Reduction::sum);
        is_busy.raise();
      }
      is_dead.wait();
      auto part = window.lock(1, Lock::exclusive);
      const Word count = part.fetch_add(0, 1);
      EXPECT_GT(count, 0U);
      EXPECT_EQ(part.get(0), count + 1);
      part.unlock();
      EXPECT_EQ(error_of([&] { window.free(); }), Errc::peer_lost);
    };
    Child& survivor = job.start(0, body);
    Child& victim = job.start(1, body);
    is_busy.wait();
    victim.kill();
    is_dead.raise();
    EXPECT_TRUE(survivor.passes());
  }
}

TEST(KilledRank, StillDeliversWhatItHadSent) {
  const Flag is_joined;
  const Flag is_stopped;
  const Flag is_sent;
  Job job(2);
  Child& receiver = job.start(0, [&](Node& node) {
    is_joined.raise();
    std::array<Word, 1> word{};
    node.world().receive(1, 0, word);
    EXPECT_EQ(word[0], 7U);
    EXPECT_EQ(error_of([&] { node.world().receive(1, 0, word); }), Errc::peer_lost);
  });
  Child& sender = job.start(1, [&](Node& node) {
    is_stopped.wait();
    const std::array<Word, 1> word{7};
    node.world().send(0, 0, word);
    is_sent.raise();
    pause();
  });
  is_joined.wait();
  receiver.stop();
  is_stopped.raise();
  is_sent.wait();
  sender.kill();
  receiver.resume();
  EXPECT_TRUE(receiver.passes());
}

void keep_two_cores(Rank /*rank*/) {
  cpu_set_t cores;
  ASSERT_EQ(sched_getaffinity(0, sizeof cores, &cores), 0);
  for (int core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > 2; --core) CPU_CLR(core, &cores);
  ASSERT_EQ(sched_setaffinity(0, sizeof cores, &cores), 0);
}

constexpr int crowd = 16;

TEST(Crowd, PassesBarriers) {
  Job(crowd).run(
      [](Node& node) {
        auto window = Window<Word>::allocate(node.world(), 1);
        auto all = window.lock_all();
        for (Word round = 1; round <= 50; ++round) {
          all[0].fetch_add(0, 1);
          node.world().barrier();
          EXPECT_GE(all[0].fetch_add(0, 0), round * crowd);
        }
      },
      keep_two_cores);
}

void exchange_with_all(Group& world, std::size_t count, Tag round) {
  const auto word_of = [&](Rank from, Rank to) { return (round * crowd + from) * crowd + to; };
  std::vector<std::vector<Word>> in(crowd, std::vector<Word>(count));
  std::vector<std::vector<Word>> out(crowd);
  std::vector<Request> requests;
  for (Rank rank = 0; rank < crowd; ++rank) {
    out[rank].assign(count, word_of(world.rank(), rank));
    requests.push_back(world.receive_async(rank, round, in[rank]));
    requests.push_back(world.send_async(rank, round, out[rank]));
  }
  for (Request& request : requests) request.wait();
  for (Rank rank = 0; rank < crowd; ++rank) {
    EXPECT_TRUE(in[rank] == std::vector<Word>(count, word_of(rank, world.rank())));
  }
}

TEST(Crowd, ExchangesSmallAndLargeMessagesAllToAll) {
  Job(crowd).run(
      [](Node& node) {
        for (Tag round = 0; round < 20; ++round) {
          exchange_with_all(node.world(), round % 10 == 0 ? 5000 : 1, round);
        }
      },
      keep_two_cores);
}

TEST(Crowd, TakesTurnsAtOneLock) {
  constexpr Word turns = 30;
  Job(crowd).run(
      [](Node& node) {
        std::array<Word, 1> memory{};
        std::array windows{Window<Word>::allocate(node.world(), 1),
                           Window<Word>::create(node.world(), memory)};
        for (Window<Word>& window : windows) {
          for (Word turn = 0; turn < turns; ++turn) {
            auto home = window.lock(0, Lock::exclusive);
            const Word count = home.get(0);
            if (turn % 10 == 0) sched_yield();  // so that a queue forms
            home.put(0, count + 1);
            home.unlock();
          }
          node.world().barrier();
          EXPECT_EQ(window.lock(0, Lock::shared).get(0), crowd * turns);
        }
      },
      keep_two_cores);
}

}  // namespace
}  // namespace oriel::test
