// The locks in mapped memory. Each handle stands for a process, whose death the test declares.
#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <thread>
#include <vector>

#include "rma/lock/interprocess_lock.hpp"

namespace oriel::rma {
namespace {

using drivers::Slot;

constexpr Slot slots = 4;

class Host : public drivers::Neighbours {
 public:
  [[nodiscard]] std::optional<Slot> slot_of(Rank rank) const noexcept override { return rank; }
  Errc offer(Slot /*to*/, std::uint64_t /*key*/, const base::Descriptor& /*segment*/) override {
    return Errc::peer_lost;
  }
  Errc collect(Slot /*from*/, std::uint64_t /*key*/, base::Descriptor& /*segment*/) override {
    return Errc::peer_lost;
  }
  [[nodiscard]] bool is_gone(Slot slot) const noexcept override {
    ++looks;
    return dead[slot];
  }
  void wake(Slot slot) const noexcept override { ++wakes[slot]; }

  std::array<std::atomic<bool>, slots> dead{};
  mutable std::array<std::atomic<int>, slots> wakes{};
  mutable std::atomic<int> looks = 0;
};

void in_every_slot(const std::function<void(Slot)>& action) {
  std::array<std::jthread, slots> threads;
  for (Slot slot = 0; slot < slots; ++slot) threads[slot] = std::jthread(action, slot);
}

/// Loses counts unless its callers exclude each other.
void count_slowly(int& count) {
  const int before = count;
  if (before % 64 == 0) std::this_thread::yield();
  count = before + 1;
}

TEST(Guards, ExcludeEachOther) {
  constexpr int turns = 2000;
  const Host host;
  RobustSpinLock::Word word = 0;
  int count = 0;
  in_every_slot([&](Slot slot) {
    for (int turn = 0; turn < turns; ++turn) {
      const RobustSpinLock guard(word, {slot, &host});
      EXPECT_FALSE(guard.has_owner_died());
      count_slowly(count);
    }
  });
  EXPECT_EQ(count, slots * turns);
  EXPECT_EQ(word, 0U);
}

TEST(Guards, PassToAWaiterOnlyOnceTheHolderIsDead) {
  Host host;
  RobustSpinLock::Word word = 2 + 1;
  std::jthread waiter([&] { EXPECT_TRUE(RobustSpinLock(word, {0, &host}).has_owner_died()); });
  while (host.looks < 2) std::this_thread::yield();
  EXPECT_EQ(word, 2U + 1);
  host.dead[2] = true;
  waiter.join();
  EXPECT_FALSE(RobustSpinLock(word, {1, &host}).has_owner_died());
}

class SharedLocks : public ::testing::Test {
 protected:
  InterprocessLock at(Slot slot) { return {memory.data(), slots, {slot, &host}}; }
  bool take(Slot slot, LockKind kind, Ticket ticket = latest_ticket) {
    if (!at(slot).try_take(kind, ticket)) return false;
    at(slot).update(true, no_ticket);
    return true;
  }
  void release(Slot slot) { at(slot).update(false, no_ticket); }
  void die_with_the_guard(Slot slot) {
    *reinterpret_cast<RobustSpinLock::Word*>(memory.data()) = slot + 1;
    host.dead[slot] = true;
  }

  static constexpr LockKind shared = LockKind::shared;
  static constexpr LockKind exclusive = LockKind::exclusive;

  Host host;
  alignas(64) std::array<std::byte, InterprocessLock::size_for(slots)> memory{};
};

TEST_F(SharedLocks, AWriterExcludesEveryone) {
  ASSERT_TRUE(take(0, exclusive));
  for (const LockKind kind : {shared, exclusive, LockKind::overtaking}) EXPECT_FALSE(take(1, kind));
  release(0);
  EXPECT_TRUE(take(1, exclusive));
}

TEST_F(SharedLocks, ReadersShareAndAWriterWaitsForTheLast) {
  ASSERT_TRUE(take(0, shared));
  ASSERT_TRUE(take(1, shared));
  release(0);
  EXPECT_FALSE(take(2, exclusive));
  release(1);
  EXPECT_TRUE(take(2, exclusive));
}

TEST_F(SharedLocks, WaitersAreWokenAndServedInOrderOfArrival) {
  ASSERT_TRUE(take(0, exclusive));
  std::array<Ticket, slots> tickets{};
  std::vector<Slot> waiting{3, 1, 2};
  for (const Slot slot : waiting) tickets[slot] = at(slot).join(exclusive);
  for (Slot holder = 0; !waiting.empty();) {
    const Slot first = waiting.front();
    waiting.erase(waiting.begin());
    const std::uint32_t version = at(first).version();
    host.wakes[first] = 0;
    release(holder);
    EXPECT_NE(at(first).version(), version);
    EXPECT_EQ(host.wakes[first], 1);
    EXPECT_FALSE(take(holder, exclusive));
    for (const Slot later : waiting) {
      EXPECT_EQ(host.wakes[later], 0);
      EXPECT_FALSE(take(later, exclusive, tickets[later]));
    }
    ASSERT_TRUE(take(first, exclusive, tickets[first]));
    holder = first;
  }
}

TEST_F(SharedLocks, OnlyAnOvertakingReaderPassesAWaitingWriter) {
  ASSERT_TRUE(take(0, shared));
  at(1).join(exclusive);
  EXPECT_FALSE(take(2, shared));
  EXPECT_TRUE(take(2, LockKind::overtaking));
}

TEST_F(SharedLocks, AWaiterThatGivesUpLetsTheNextIn) {
  ASSERT_TRUE(take(0, shared));
  at(1).join(exclusive);
  const Ticket ticket = at(2).join(shared);
  release(1);
  EXPECT_EQ(host.wakes[2], 1);
  EXPECT_TRUE(take(2, shared, ticket));
}

TEST_F(SharedLocks, WritersThatWatchTheVersionAllGetTheirTurns) {
  constexpr int turns = 200;
  int count = 0;
  in_every_slot([&](Slot slot) {
    for (int turn = 0; turn < turns; ++turn) {
      const Ticket ticket = at(slot).join(exclusive);
      for (auto seen = at(slot).version(); !take(slot, exclusive, ticket);) {
        while (at(slot).version() == seen) std::this_thread::yield();
        seen = at(slot).version();
      }
      count_slowly(count);
      release(slot);
    }
  });
  EXPECT_EQ(count, slots * turns);
}

TEST_F(SharedLocks, ALivingHolderIsNotReaped) {
  ASSERT_TRUE(take(0, exclusive));
  at(1).reap();
  EXPECT_FALSE(take(1, shared));
  EXPECT_FALSE(at(1).has_owner_died());
}

TEST_F(SharedLocks, ADeadReaderAndADeadWaiterAreReaped) {
  ASSERT_TRUE(take(0, shared));
  at(1).join(exclusive);
  const Ticket ticket = at(2).join(exclusive);
  const std::uint32_t version = at(2).version();
  host.dead[0] = host.dead[1] = true;
  at(2).reap();
  EXPECT_NE(at(2).version(), version);
  EXPECT_TRUE(take(2, exclusive, ticket));
}

TEST_F(SharedLocks, ADeadWriterLeavesItTornForTheFirstWaiter) {
  ASSERT_TRUE(take(0, exclusive));
  const Ticket ticket = at(1).join(shared);
  at(2).join(exclusive);
  host.dead[0] = true;
  at(2).reap();
  EXPECT_EQ(host.wakes[1], 1);
  ASSERT_TRUE(take(1, shared, ticket));
  EXPECT_TRUE(at(1).has_owner_died());
}

// Its entry is clear, so the guard is the only sign that it may have released the lock unannounced.
TEST_F(SharedLocks, ADeathUnderTheGuardMakesWaitersLookAgain) {
  const Ticket ticket = at(1).join(exclusive);
  const std::uint32_t version = at(1).version();
  die_with_the_guard(0);
  at(1).reap();
  EXPECT_NE(at(1).version(), version);
  EXPECT_TRUE(take(1, exclusive, ticket));
}

}  // namespace
}  // namespace oriel::rma
