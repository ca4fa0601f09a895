// The pinned executor: its thread, its cores, and its fairness.
#include <gtest/gtest.h>
#include <pthread.h>

#include <csignal>
#include <optional>
#include <set>

#include "dataplane/progress/command_slots.hpp"
#include "tests/dataplane/loopback_engine.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

std::vector<int> engine_cores(LoopbackEngine& engine) {
  return engine.executor.call([] { return allowed_cores(); });
}

TEST(Pinned, TheEngineIsOnItsCoreAndTheCallerStaysWhereItWas) {
  const std::vector<int> cores = allowed_cores();
  for (const int core : {cores.front(), cores.back()}) {
    LoopbackEngine engine(pinned_to({core}));
    EXPECT_EQ(engine_cores(engine), std::vector{core});
    EXPECT_NE(engine.executor.call(this_thread), this_thread());
    EXPECT_EQ(allowed_cores(), cores);
  }
}

TEST(Pinned, TheCoreNeedNotBeOneOfTheCallers) {
  const std::vector<int> cores = allowed_cores();
  std::jthread([&] {
    ASSERT_TRUE(pin(::pthread_self(), cores.front()));
    LoopbackEngine engine(pinned_to({cores.back()}));
    EXPECT_EQ(engine_cores(engine), std::vector{cores.back()});
    EXPECT_EQ(allowed_cores(), std::vector{cores.front()});
  }).join();
}

TEST(Pinned, TheThreadIsNamedAndTakesNoSignals) {
  LoopbackEngine engine(pinned_to(allowed_cores()));
  engine.executor.call([] {
    std::array<char, 16> name{};
    ::pthread_getname_np(::pthread_self(), name.data(), name.size());
    EXPECT_STREQ(name.data(), "oriel-engine");
    sigset_t blocked;
    ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    for (const int signal : {SIGINT, SIGTERM, SIGUSR1})
      EXPECT_EQ(::sigismember(&blocked, signal), 1);
  });
}

TEST(Pinned, TheLockIsNeverBiased) {
  LoopbackEngine engine(pinned_to(allowed_cores()));
  for (int call = 0; call < 1000; ++call) engine.executor.call([] {});
  EXPECT_FALSE(engine.executor.call_if_cheap([] { return true; }));
}

TEST(Pinned, EnginesTakeTheCoresInTurnAndGiveThemBack) {
  const std::vector<int> cores{allowed_cores().back(), allowed_cores().front()};
  std::optional<LoopbackEngine> first(pinned_to(cores));
  LoopbackEngine second(pinned_to(cores));
  EXPECT_EQ(engine_cores(*first), std::vector{cores[0]});
  EXPECT_EQ(engine_cores(second), std::vector{cores[1]});
  first.reset();
  LoopbackEngine third(pinned_to(cores));
  EXPECT_EQ(engine_cores(third), std::vector{cores[0]});
}

TEST(CoreLeases, GoToEveryRanksFirstEngineAndThenToTheSeconds) {
  const std::vector cores{10, 11, 12, 13, 14};
  const auto lease = [&] { return std::make_unique<CoreLease>(cores, 1, 3); };
  const auto first = lease();
  auto second = lease();
  const auto third = lease();
  EXPECT_EQ(first->core(), 11);
  EXPECT_EQ(second->core(), 14);
  EXPECT_EQ(third->core(), 12);
  EXPECT_EQ(CoreLease({20, 21}, 0, 1).core(), 20);
  second.reset();
  EXPECT_EQ(lease()->core(), 14);
}

// Every step is longer than polls may be apart, so the message that one step sends has arrived by
// the time that a few more have run, however many commands are parked.
TEST(Pinned, SlowParkedCommandsDoNotStarveThePoll) {
  constexpr int threads = 40;
  LoopbackEngine engine(pinned_to(allowed_cores()));
  match::Matcher& matcher = engine.runtime.endpoint().world.messages();
  const auto send = [&] { matcher.give_up(matcher.send(0, 1, {}, false)); };
  match::Request* receive = nullptr;
  const auto is_received = [&] { return receive != nullptr && receive->done; };
  engine.executor.call([&] { receive = &matcher.receive(0, 1, {}), send(); });  // connects
  engine.executor.run({}, [&] { return is_received() ? success : Errc::would_block; });
  engine.release(*std::exchange(receive, nullptr));

  std::set<int> parked;
  int steps_in_flight = 0;
  const auto step = [&](int number) {
    if (is_received()) return success;
    parked.insert(number);
    if (receive != nullptr) {
      ++steps_in_flight;
    } else if (parked.size() == threads) {
      receive = &matcher.receive(0, 1, {});
      send();
    }
    std::this_thread::sleep_for(100us);
    return Errc::would_block;
  };
  std::vector<std::jthread> crowd(threads);
  for (int number = 0; number < threads; ++number) {
    crowd[number] =
        std::jthread([&, number] { engine.executor.run({}, [&] { return step(number); }); });
  }
  crowd.clear();
  EXPECT_LE(steps_in_flight, 2);
  engine.release(*receive);
}

TEST(CommandSlots, AreNoMoreThanTheCommandsAtOneTime) {
  CommandSlots slots;
  CommandSlot& held = slots.take();
  std::set<CommandSlot*> seen;
  for (int thread = 0; thread < 100; ++thread) {
    std::jthread([&] {
      CommandSlot& slot = slots.take();
      seen.insert(&slot);
      CommandSlots::release(slot);
    }).join();
  }
  EXPECT_EQ(seen.size(), 1);
  EXPECT_FALSE(seen.contains(&held));
}

TEST(CommandSlots, AreWatchedFromAPushUntilTheyAreEmptyAndForgotten) {
  CommandSlots slots;
  CommandSlot& slot = slots.take();
  EXPECT_TRUE(slots.watched().empty());
  EXPECT_TRUE(slots.push(slot, {}));
  EXPECT_EQ(slots.watched(), std::vector{&slot});
  slots.forget_empty();
  EXPECT_EQ(slots.watched(), std::vector{&slot});
  slot.queue.pop();
  EXPECT_FALSE(slots.push(slot, {}));
  slot.queue.pop();
  slots.forget_empty();
  EXPECT_TRUE(slots.watched().empty());
  EXPECT_TRUE(slots.push(slot, {}));
}

}  // namespace
}  // namespace oriel::dataplane
