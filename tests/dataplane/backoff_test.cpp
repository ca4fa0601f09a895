// How long a thread spins on a core that it shares with one that computes.
#include "dataplane/progress/backoff.hpp"

#include <gtest/gtest.h>

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

class SharedCore : public ::testing::Test {
 protected:
  SharedCore() { lose_a_slice(); }

  void lose_a_slice() { backoff.note_yield(now - 4ms, now); }

  /// Waits for an event that comes after `delay`. Returns how long it spun.
  Duration wait_for(Duration delay) {
    Duration idle_time{};
    while (idle_time < delay && backoff.stage(idle_time, now) == Backoff::Stage::spin)
      idle_time += 1us;
    return idle_time;
  }

  const Time now = Time() + 1s;
  Backoff backoff;
};

TEST_F(SharedCore, APeerThatRunsElsewhereIsAwaitedWithoutSleep) {
  for (int round = 0; round < 100; ++round) {
    for (int wait = 0; wait < 3; ++wait) EXPECT_EQ(wait_for(100us), 100us);
    EXPECT_LT(wait_for(4ms), 1ms);  // the peer has lost its own core
  }
}

TEST_F(SharedCore, APeerThatNeedsThisCoreSoonGetsItAtOnce) {
  Duration wasted{};
  for (int wait = 0; wait < 5; ++wait) wasted += wait_for(1s);
  EXPECT_LT(wasted, 1ms);
  for (int wait = 0; wait < 100; ++wait) {
    EXPECT_EQ(wait_for(2us), 2us);
    EXPECT_EQ(wait_for(1s), 10us);
  }
}

TEST_F(SharedCore, LongSpinsAreTriedAgainAfterTheNextYield) {
  for (int wait = 0; wait < 10; ++wait) wait_for(1s);
  EXPECT_LT(wait_for(100us), 100us);
  lose_a_slice();
  EXPECT_EQ(wait_for(100us), 100us);
}

}  // namespace
}  // namespace oriel::dataplane
