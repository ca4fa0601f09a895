// What `Executor` promises, in every progress mode.
#include "dataplane/progress/executor.hpp"

#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <stdexcept>
#include <string>

#include "tests/dataplane/loopback_engine.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

Errc once(bool condition) { return condition ? success : Errc::would_block; }

class Executors : public testing::TestWithParam<std::string> {
 protected:
  LoopbackEngine engine{GetParam() == "pinned"    ? pinned_to({allowed_cores().back()})
                        : GetParam() == "standby" ? "caller"
                                                  : "caller,standby=off"};
  Executor& executor = engine.executor;
};
INSTANTIATE_TEST_SUITE_P(, Executors, testing::Values("alone", "standby", "pinned"),
                         [](const auto& test) { return test.param; });

TEST_P(Executors, ReturnResultsOfAnySizeAndKind) {
  int runs = 0;
  executor.call([&] { ++runs; });
  EXPECT_EQ(executor.call([&] { return ++runs; }), 2);
  EXPECT_EQ(executor.call([] { return std::pair(1.5, 'x'); }), std::pair(1.5, 'x'));
  EXPECT_EQ(executor.call([] { return std::string(100, 'a'); }), std::string(100, 'a'));
  EXPECT_EQ(*executor.call([] { return std::make_unique<int>(7); }), 7);
  std::array<int, 100> large{};
  std::iota(large.begin(), large.end(), 0);
  EXPECT_EQ(executor.call([large] { return large; }), large);
  EXPECT_EQ(executor.call([owned = std::make_unique<int>(9)] { return *owned; }), 9);
}

TEST_P(Executors, StepUntilTheOutcomeAndKeepTheStepsOwnState) {
  int steps = 0;
  EXPECT_EQ(executor.run({},
                         [&steps, own = 0]() mutable {
                           steps = ++own;
                           return own < 5 ? Errc::would_block : Errc::truncated;
                         }),
            Errc::truncated);
  EXPECT_EQ(steps, 5);
  EXPECT_EQ(executor.run({},
                         [&steps, own = std::array<int, 100>{}]() mutable {
                           steps = ++own.back();
                           return once(steps == 3);
                         }),
            success);
  EXPECT_EQ(steps, 3);
}

TEST_P(Executors, PassOnWhatACommandThrowsAndGoOn) {
  EXPECT_THROW(executor.call([]() -> int { throw std::range_error("act"); }), std::range_error);
  int steps = 0;
  EXPECT_THROW(executor.run({}, [&] { return ++steps < 3 ? Errc::would_block : throw 3; }), int);
  EXPECT_EQ(steps, 3);
  EXPECT_THROW(executor.run(
                   Deadline::immediate(), [] { return Errc::would_block; },
                   [] { throw std::length_error("expire"); }),
               std::length_error);
  EXPECT_EQ(executor.call([] { return 1; }), 1);
}

TEST_P(Executors, StepTwiceAndThenExpireWhenTheDeadlineHasPassed) {
  std::string events;
  const auto step = [&] {
    events += 's';
    return Errc::would_block;
  };
  EXPECT_EQ(executor.run(Deadline::immediate(), step, [&] { events += 'e'; }), Errc::timed_out);
  EXPECT_EQ(events, "sse");
}

TEST_P(Executors, DoNotExpireAStepThatGivesAnOutcome) {
  for (const Errc outcome : {success, Errc::timed_out}) {
    int steps = 0;
    EXPECT_EQ(executor.run(
                  Deadline::immediate(), [&] { return ++steps == 2 ? outcome : Errc::would_block; },
                  [] { ADD_FAILURE() << "expired"; }),
              outcome);
  }
}

TEST_P(Executors, ExpireOnceNotEarlyAndStraightAfterAStep) {
  bool others_ran = false;
  int expiries = 0;
  const std::jthread other([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield())
      executor.call([&] { others_ran = true; });
  });
  const Time deadline = Clock::now() + 20ms;
  const auto step = [&] {
    others_ran = false;
    return Errc::would_block;
  };
  const auto expire = [&] {
    ++expiries;
    EXPECT_FALSE(others_ran);
    EXPECT_GE(Clock::now(), deadline);
  };
  EXPECT_EQ(executor.run(deadline, step, expire), Errc::timed_out);
  EXPECT_EQ(expiries, 1);
}

TEST_P(Executors, NoticeAChangeThatNoFrameAndNoCommandBrings) {
  std::atomic<bool> changed = false;
  const std::jthread other([&] {
    std::this_thread::sleep_for(20ms);  // long enough for every waiter to fall asleep
    changed = true;
  });
  EXPECT_EQ(executor.run({}, [&] { return once(changed); }), success);
}

TEST_P(Executors, TransmitAndPollBetweenSteps) {
  const std::uint64_t word = 42;
  std::uint64_t inbox = 0;
  match::Request& receive = engine.post_to_self(word, inbox);
  EXPECT_EQ(executor.run({}, [&] { return once(receive.done); }), success);
  EXPECT_EQ(inbox, word);
  engine.release(receive);
}

TEST_P(Executors, PollInTheBackgroundOnlyWithAsyncProgress) {
  EXPECT_EQ(executor.has_async_progress(), GetParam() != "alone");
  const std::uint64_t word = 42;
  std::uint64_t inbox = 0;
  match::Request& receive = engine.post_to_self(word, inbox);
  const auto is_done = [&] { return executor.call([&] { return receive.done; }); };
  if (executor.has_async_progress()) {
    while (!is_done()) std::this_thread::sleep_for(1ms);
  } else {
    std::this_thread::sleep_for(10ms);
    EXPECT_FALSE(is_done());
    while (!is_done()) executor.poll();
  }
  EXPECT_EQ(inbox, word);
  engine.release(receive);
}

TEST_P(Executors, RunOneCommandAtATimeForThreadsThatComeAndGo) {
  constexpr int waves = 20;
  constexpr int threads = 6;
  constexpr int calls = 300;
  int total = 0;
  for (int wave = 0; wave < waves; ++wave) {
    std::vector<std::jthread> crowd(threads);
    for (int number = 0; number < threads; ++number) {
      crowd[number] = std::jthread([&, number] {
        for (int call = 0; call < calls; ++call) {
          const int mine = number * calls + call;
          ASSERT_EQ(executor.call([&total, mine] { return ++total, mine; }), mine);
        }
      });
    }
  }
  EXPECT_EQ(total, waves * threads * calls);
}

TEST_P(Executors, LetAnyNumberOfThreadsWaitForEachOther) {
  constexpr int threads = 300;
  int arrived = 0;
  std::vector<std::jthread> crowd(threads);
  for (std::jthread& thread : crowd) {
    thread = std::jthread([&] {
      executor.call([&] { ++arrived; });
      EXPECT_EQ(executor.run({}, [&] { return once(arrived == threads); }), success);
    });
  }
}

// The pauses sweep across the moments at which an engine stops watching, yields and falls asleep.
TEST_P(Executors, LoseNoCommandWhileFallingAsleep) {
  int calls = 0;
  for (Duration pause{}; pause < 3ms; pause += 15us) {
    std::this_thread::sleep_for(pause);
    const int before = calls;
    ASSERT_EQ(executor.call([&] { return ++calls; }), before + 1);
  }
}

}  // namespace
}  // namespace oriel::dataplane
