// Requests for a lock on the hardware path that are cancelled anywhere in its queue.
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>

#include "tests/rma/epochs.hpp"
#include "tests/rma/fake_device.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using rma::LockKind;

class HardwareLock : public ::testing::Test {
 protected:
  /// One rank with a device of its own.
  struct Contender {
    explicit Contender(HardwareLock& test)
        : side(test.network[0].endpoint().peers, test.network[0].endpoint().target_side, &device),
          origin(side, test.window) {}

    void request(LockKind kind) {
      origin.begin(kind);
      EXPECT_TRUE(origin.ask(0));
    }
    bool holds() { return origin.access(0).granted() == success; }

    FakeDevice device;
    rma::OriginSide side;
    Origin origin;
    bool is_computing = false;  ///< If so, it is not polled.
  };

  HardwareLock() {
    window.remote.push_back({{reinterpret_cast<std::uintptr_t>(&block), 1}, {}, {}});
  }

  void poll(Contender& contender) {
    now += 1ms;
    contender.device.post();
    contender.device.poll_completions();
    contender.side.poll(now);
  }
  void run(int steps = 40) {
    while (steps-- != 0) {
      for (Contender& contender : contenders) {
        if (!contender.is_computing) poll(contender);
      }
    }
  }
  /// A new rank that holds the lock, or is last in its queue.
  Contender& enqueue(LockKind kind = LockKind::exclusive) {
    Contender& contender = contenders.emplace_back(*this);
    contender.request(kind);
    for (int step = 0; step < 10; ++step) poll(contender);
    return contender;
  }
  /// As a call that times out does: it polls until the request has left, with no other rank's help.
  void time_out(Contender& contender) {
    contender.origin.abandon();
    for (int step = 0; step < 40 && contender.side.is_withdrawing(); ++step) poll(contender);
    ASSERT_FALSE(contender.side.is_finishing(&window));
  }
  /// Each gets the lock in turn, and nothing is left in it afterwards.
  void expect_order(std::initializer_list<Contender*> order) {
    for (std::vector rest(order); !rest.empty(); rest.erase(rest.begin())) {
      run();
      ASSERT_TRUE(rest.front()->holds());
      EXPECT_EQ(std::ranges::count_if(rest, &Contender::holds), 1);
      rest.front()->origin.abandon();
    }
    run();
    EXPECT_EQ(block.epochs.state, 0U);
  }

  Network network;
  rma::ControlBlock block;
  rma::Window window{{{}}};
  std::deque<Contender> contenders;
  Time now;
};

TEST_F(HardwareLock, ARankThatTimesOutInMidQueueAndThenComputesHoldsUpNobody) {
  Contender& holder = enqueue();
  Contender& first = enqueue();
  Contender& middle = enqueue();
  Contender& last = enqueue();
  time_out(middle);
  middle.is_computing = true;
  EXPECT_EQ(block.epochs.waiters(), 2U);
  expect_order({&holder, &first, &last});
}

TEST_F(HardwareLock, ARequestThatIsCancelledAtAnyStepLeavesNothingBehind) {
  for (const bool is_contended : {false, true}) {
    if (is_contended) enqueue();
    const std::uint64_t before = block.epochs.state;
    Contender& contender = contenders.emplace_back(*this);
    for (const LockKind kind : {LockKind::exclusive, LockKind::shared, LockKind::overtaking}) {
      for (int steps = 0; steps < (is_contended ? 10 : 1); ++steps) {
        contender.request(kind);
        run(steps);
        time_out(contender);
        ASSERT_EQ(block.epochs.state, before);
        ASSERT_EQ(block.epochs.serving, block.epochs.next_ticket);
      }
    }
  }
}

// Neither is ever at the tail when it gives up. The ticket numbers cross 2^32 on the way.
TEST_F(HardwareLock, TwoRanksCanRetryInTurnWithoutEndBehindAWaiter) {
  block.epochs.serving = block.epochs.next_ticket = (std::uint64_t{1} << 32) - 500;
  Contender& holder = enqueue();
  Contender& waiter = enqueue();
  const std::array retrying{&enqueue(), &enqueue()};
  for (std::size_t attempt = 0; attempt < 1000; ++attempt) {
    time_out(*retrying.at(attempt % 2));
    retrying.at(attempt % 2)->request(LockKind::exclusive);
    run(8);
    ASSERT_EQ(block.epochs.waiters(), 3U);
  }
  expect_order({&holder, &waiter, retrying[0], retrying[1]});
}

TEST_F(HardwareLock, AQueueThatRetriesHaveMadeTooLongIsWoundBack) {
  Contender& holder = enqueue();
  Contender& waiter = enqueue();
  block.epochs.gaps[0] = {1, rma::RemoteLock::max_queue_length};
  block.epochs.next_ticket += rma::RemoteLock::max_queue_length;
  Contender& last = enqueue();
  run();
  EXPECT_EQ(block.epochs.next_ticket, 2U);
  expect_order({&holder, &waiter, &last});
}

TEST_F(HardwareLock, MoreRanksThanThereAreGapsCanTimeOutAtOnce) {
  Contender& holder = enqueue();
  Contender& first = enqueue();
  std::vector<Contender*> leaving{&enqueue()};
  Contender& second = enqueue();
  while (leaving.size() < 3 * block.epochs.gaps.size()) leaving.push_back(&enqueue());
  for (Contender* contender : leaving) contender->origin.abandon();
  run(200);
  for (Contender* contender : leaving) EXPECT_FALSE(contender->side.is_finishing(&window));
  EXPECT_EQ(block.epochs.waiters(), 2U);
  expect_order({&holder, &first, &second});
}

TEST_F(HardwareLock, RandomTimeoutsKeepExclusionAndStarveNobodyWhoWaits) {
  struct Use {
    std::optional<LockKind> kind;
    int patience = 0;  // in its own polls; negative for no limit
    int grants = 0;
  };
  std::mt19937 random(1);
  std::vector<Use> uses(20);
  while (contenders.size() < uses.size()) contenders.emplace_back(*this);
  for (int step = 0; step < 150'000; ++step) {
    const std::size_t index = random() % uses.size();
    Contender& contender = contenders[index];
    Use& use = uses[index];
    contender.device.tear_at = random() % 2 == 0 ? 1 + random() % 32 : UINT32_MAX;
    poll(contender);
    if (!use.kind) {
      if (contender.side.is_withdrawing()) continue;
      use.kind = random() % 2 == 0 ? LockKind::exclusive : LockKind::shared;
      use.patience = index < 4 ? -1 : static_cast<int>(random() % 40);
      contender.request(*use.kind);
    } else if (contender.holds()) {
      for (std::size_t other = 0; other < uses.size(); ++other) {
        if (other == index || !uses[other].kind || !contenders[other].holds()) continue;
        ASSERT_TRUE(use.kind == LockKind::shared && uses[other].kind == LockKind::shared);
      }
      ++use.grants;
      use.patience = 0;
    }
    if (use.patience-- != 0) continue;
    contender.origin.abandon();
    use.kind.reset();
  }
  for (std::size_t index = 0; index < uses.size(); ++index) {
    EXPECT_TRUE(index >= 4 || uses[index].grants > 30) << uses[index].grants;
    if (uses[index].kind) contenders[index].origin.abandon();
  }
  run(200);
  EXPECT_EQ(block.epochs.state, 0U);
  expect_order({&enqueue(), &enqueue()});
}

}  // namespace
}  // namespace oriel::simulation
