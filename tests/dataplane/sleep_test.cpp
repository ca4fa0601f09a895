// How threads go to sleep and who wakes them, with no other rank.
#include <gtest/gtest.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <thread>

#include "tests/dataplane/loopback_engine.hpp"
#include "tests/dataplane/thread_wakeups.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

bool is_readable(int descriptor) {
  pollfd watched{descriptor, POLLIN, 0};
  return ::poll(&watched, 1, 0) == 1;
}

TEST(SleepingThreads, OnlyTheOneWhoseWaitHasEndedIsWoken) {
  constexpr int threads = 8;
  LoopbackEngine engine("caller,standby=off");
  std::array<bool, threads> may_end{};
  std::array<std::thread, threads> waiters;
  // They start one by one, so the first is the leader. A sleeper's step runs on other threads.
  for (int number = 0; number < threads; ++number) {
    std::atomic<bool> is_asleep = false;
    waiters[number] = std::thread([&, number] {
      ::pthread_setname_np(::pthread_self(), number > threads / 2 ? "bystander" : "waiter");
      engine.executor.run({}, [&, own = this_thread(), has_told = false]() mutable {
        if (this_thread() != own && !std::exchange(has_told, true)) is_asleep = true;
        return may_end[number] ? success : Errc::would_block;
      });
    });
    for (; !is_asleep; std::this_thread::sleep_for(1ms)) engine.executor.call([] {});
  }
  const auto end = [&](int number) {
    engine.executor.call([&] { may_end[number] = true; });
    waiters[number].join();
  };
  const ThreadWakeups bystanders("bystander");
  for (int number = threads / 2 - 1; number >= 0; --number) end(number);
  EXPECT_LE(bystanders.count(), 1);  // the last may have been on its way to sleep
  for (int number = threads / 2; number < threads; ++number) end(number);
}

TEST(SleepingThreads, AStepThatThrowsOnAnotherThreadThrowsFromItsOwnWait) {
  LoopbackEngine engine("caller");
  std::atomic<bool> has_thrown = false;
  const std::jthread waiter([&] {
    const auto step = [own = this_thread()] {
      return this_thread() == own ? Errc::would_block : throw std::range_error("step");
    };
    EXPECT_THROW(engine.executor.run({}, step), std::range_error);
    has_thrown = true;
  });
  for (; !has_thrown; std::this_thread::sleep_for(1ms)) engine.executor.call([] {});
}

TEST(Spinning, NoThreadSleepsInAWaitOrWhenIdle) {
  // A name tells this thread from a sanitizer's, which sleeps.
  ASSERT_EQ(::pthread_setname_np(::pthread_self(), "waiter"), 0);
  for (const std::string& mode : {std::string("caller,standby=off"), pinned_to(allowed_cores())}) {
    for (const bool spins : {true, false}) {
      LoopbackEngine engine(mode + (spins ? ",spin=on" : ""));
      engine.executor.call([] {});
      const ThreadWakeups wakeups(mode.starts_with("pinned") ? "oriel-engine" : "waiter");
      const auto step = [] { return Errc::would_block; };
      do {
        engine.executor.run(20ms, step);
      } while (!spins && wakeups.count() == 0);
      EXPECT_EQ(wakeups.count() == 0, spins) << mode;
    }
  }
}

/// A wire that is never sent anything, and counts the system calls that it would make.
struct SilentSocket final : drivers::Driver {
  [[nodiscard]] drivers::Capabilities capabilities() const noexcept override {
    return {.max_payload = 1400, .receives_by_system_call = true};
  }
  std::size_t receive(std::span<pools::FragmentPtr> /*frames*/) noexcept override {
    ++calls;
    return 0;
  }
  void transmit(std::span<pools::FragmentPtr> /*frames*/) noexcept override {}

  int calls = 0;
};

TEST(ASilentSocket, IsSeldomAskedWhileSharedMemoryIsBusyAndAlwaysBeforeASleep) {
  constexpr int polls = 1000;
  SilentSocket socket;
  Runtime runtime(Config::from({.wire = "shm", .rank = 0, .size = 1}));
  Engine& engine = runtime.engine();
  transport::Peers& peers = runtime.endpoint().peers;
  peers.transport().add_wire(peers, {&socket});
  Time now = Clock::now();
  const auto calls_with = [&](auto work) {
    socket.calls = 0;
    for (int left = polls; left > 0; --left) {
      work();
      engine.poll(now += 1us);
    }
    return socket.calls;
  };
  match::Matcher& matcher = runtime.endpoint().world.messages();
  EXPECT_EQ(calls_with([] {}), polls);
  for (const int calls : {calls_with([&] { matcher.give_up(matcher.send(0, 0, {}, false)); }),
                          calls_with([&] { engine.note_local_work(); })}) {
    EXPECT_LT(calls, polls / 8);
    EXPECT_GE(calls, polls / 17);
  }
  EXPECT_EQ(calls_with([&] { engine.note_local_work(), engine.arm(); }), polls);
}

TEST(Backoffs, ALoneFrameAfterALongIdleTimeKeepsAThreadAwakeOnlyBriefly) {
  Backoff backoff;
  Time now = Time() + 1h;
  EXPECT_EQ(backoff.stage(1ms, now), Backoff::Stage::yield);
  EXPECT_EQ(backoff.stage(1s, now += 1s), Backoff::Stage::sleep);
  EXPECT_NE(backoff.stage({}, now), Backoff::Stage::sleep);
  EXPECT_EQ(backoff.stage(200us, now + 200us), Backoff::Stage::sleep);
  EXPECT_EQ(backoff.stage(1ms, now + 5ms), Backoff::Stage::yield);
}

class StandbyPolicies : public testing::Test {
 protected:
  /// The program stays away for so long. Returns whether the standby was watching by the end.
  bool stay_away(Duration absence, bool with_frame = false) {
    policy.note_absence();
    now += absence;
    if (with_frame) policy.note_frame(now);
    const bool watches = policy.should_watch(now);
    policy.note_call(now);
    return watches;
  }

  Time now = Time() + 1h;
  StandbyPolicy policy{now};
};

TEST_F(StandbyPolicies, AProgramThatKeepsReturningSoonIsNotWatchedFor) {
  EXPECT_FALSE(policy.should_watch(now + 1s));
  EXPECT_TRUE(stay_away(1ms));
  EXPECT_FALSE(stay_away(2ms));
  EXPECT_FALSE(stay_away(2ms));
  EXPECT_TRUE(stay_away(5ms));
  EXPECT_TRUE(stay_away(1ms));
}

TEST_F(StandbyPolicies, AProgramThatIsSentFramesWhileAwayIsAlwaysWatchedFor) {
  stay_away(1ms);
  EXPECT_TRUE(stay_away(1ms, true));
  EXPECT_TRUE(stay_away(1ms));
}

TEST(StandbyWatches, OnceStoppedShowNoWireButTheirTimer) {
  StandbyWatch watch;
  const base::EventFd wire;
  transport::Wakeups wires;
  wires.add_descriptor(wire.get());
  transport::Wakeups own;
  watch.start(wires, own);
  pollfd& set = own.descriptors.at(0);
  watch.stop();
  EXPECT_EQ(::poll(&set, 1, -1), 1);

  transport::Wakeups again;
  watch.start({}, again);
  wire.raise();
  EXPECT_FALSE(is_readable(set.fd));
  watch.start(wires, again);
  EXPECT_TRUE(is_readable(set.fd));
}

TEST(QueueDescriptors, ShowAWireOnlyWhileTheyWatchIt) {
  QueueDescriptor queue;
  const int descriptor = queue.get();
  const base::EventFd wire;
  wire.raise();
  transport::Wakeups wakeups;
  wakeups.add_descriptor(wire.get());
  EXPECT_FALSE(is_readable(descriptor));
  queue.watch_wires(wakeups);
  EXPECT_TRUE(is_readable(descriptor));
  queue.forget_wires();
  EXPECT_FALSE(is_readable(descriptor));
}

/// A NIC whose first frame comes just as it is armed. A receive that finds one turns its interrupt
/// off.
struct InterruptingNic final : drivers::Driver {
  [[nodiscard]] drivers::Capabilities capabilities() const noexcept override {
    return {.max_payload = 1400};
  }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override {
    if (!is_armed || !frame) return 0;
    is_armed = false;
    frames[0] = std::move(frame);
    return 1;
  }
  void transmit(std::span<pools::FragmentPtr> /*frames*/) noexcept override {}
  void arm() noexcept override { is_armed = true; }
  [[nodiscard]] int descriptor() const noexcept override { return is_armed ? interrupt.get() : -1; }

  pools::FragmentPtr frame;
  base::EventFd interrupt;
  bool is_armed = false;
};

TEST(QueueDescriptors, ShowAWireThatTheLastFrameHadDisarmed) {
  InterruptingNic nic;
  LoopbackEngine engine("caller,standby=off");
  transport::Peers& peers = engine.runtime.endpoint().peers;
  peers.transport().add_wire(peers, {&nic});
  nic.frame = peers.transport().pool().take_copy({});
  QueueDescriptor queue;
  const int descriptor = queue.get();
  engine.executor.poll_queue(queue, [] { return 0U; });
  EXPECT_FALSE(nic.frame);
  EXPECT_FALSE(is_readable(descriptor));
  nic.interrupt.raise();
  EXPECT_TRUE(is_readable(descriptor));
}

TEST(QueueDescriptors, ShowOnlyTheOutcomeOfDeferredChanges) {
  QueueDescriptor queue;
  const int descriptor = queue.get();
  queue.set_deferring(true);
  queue.set_has_completions(true);
  EXPECT_FALSE(is_readable(descriptor));
  queue.set_deferring(false);
  EXPECT_TRUE(is_readable(descriptor));
}

}  // namespace
}  // namespace oriel::dataplane
