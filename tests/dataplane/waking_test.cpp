// What wakes a rank, and what does not. Each test needs a job of two, on a wire that can wake it.
#include <gtest/gtest.h>
#include <poll.h>

#include <cstdint>
#include <cstdlib>
#include <thread>

#include "base/core_list.hpp"
#include "dataplane/progress/executor.hpp"
#include "tests/dataplane/thread_wakeups.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

/// The node of all tests in the process. Its executor changes from test to test.
struct SharedRuntime {
  Config config = Config::from({});
  Runtime runtime{config};
};

class Waking : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    if (std::getenv("ORIEL_RANK") != nullptr) shared.emplace();
  }
  // The last frames may need retransmitting.
  static void TearDownTestSuite() {
    if (!shared) return;
    transport::Peers& peers = shared->runtime.endpoint().peers;
    peers.close();
    shared->config.standby = false;
    Executor(shared->runtime, shared->config).run({}, [&] {
      return peers.is_closed() ? success : Errc::would_block;
    });
    shared.reset();
  }
  void SetUp() override {
    if (!shared) GTEST_SKIP() << "needs a job";
  }
  void TearDown() override {
    if (executor) meet();
  }

  enum class Mode { alone, standby, pinned };
  void start(Mode mode) {
    Config config = shared->config;
    config.standby = mode == Mode::standby;
    if (mode == Mode::pinned) config.cores = base::allowed_cores();
    executor.reset();
    executor.emplace(shared->runtime, config);
    meet();
  }

  static bool is_server() { return shared->config.rank == 0; }
  static Engine& engine() { return shared->runtime.engine(); }
  static match::Matcher& matcher() { return shared->runtime.endpoint().world.messages(); }
  static Rank peer() { return 1 - shared->config.rank; }

  void send() {
    executor->call([] {
      matcher().give_up(matcher().send(peer(), 0, {}, false));
      engine().transmit();
    });
  }
  match::Request& post() {
    return *executor->call([] { return &matcher().receive(peer(), 0, {}); });
  }
  void finish(match::Request& receive) {
    executor->run({}, [&] { return receive.done ? success : Errc::would_block; });
    EXPECT_EQ(receive.error, success);
    executor->call([&] { match::release(receive); });
  }
  void receive() { finish(post()); }
  void meet() {
    send();
    receive();
  }
  /// The client's side: requests, each after a pause in which the server goes to sleep.
  void ask(int requests, Duration pause) {
    for (; requests > 0; --requests) {
      executor->run(pause, [] { return Errc::would_block; });
      meet();
    }
  }

  /// Expects far fewer wake-ups of the threads named `prefix` than polling would take, once they
  /// have had time to settle. A rank checks its peers ten times a second.
  static void expect_idle(std::string_view prefix) {
    std::this_thread::sleep_for(400ms);
    const ThreadWakeups wakeups(prefix);
    std::this_thread::sleep_for(300ms);
    EXPECT_LE(wakeups.count(), 8 + wakeups.elapsed() / 25ms);
  }

  static inline std::optional<SharedRuntime> shared;
  std::optional<Executor> executor;
};

// With no timeout and no other thread, only a frame can end the loop's sleep. No timer runs either,
// so this needs a wire that loses nothing.
TEST_F(Waking, AFrameWakesAnEventLoopByItself) {
  constexpr int requests = 20;
  if (shared->config.faults.any()) GTEST_SKIP();
  start(Mode::alone);
  if (!is_server()) return ask(requests, 1ms);
  QueueDescriptor queue;
  pollfd watched{queue.get(), POLLIN, 0};
  int sleeps = 0;
  for (int left = requests; left > 0; --left) {
    match::Request& request = post();
    for (; executor->poll_queue(queue, [&] { return request.done ? 1U : 0U; }) == 0; ++sleeps)
      ::poll(&watched, 1, -1);
    executor->call([&] { match::release(request); });
    send();
  }
  EXPECT_LE(sleeps, 8 * requests) << "the descriptor stays readable";

  // A thread that waits takes the wires back, so the next request leaves the descriptor alone.
  executor->poll();
  EXPECT_EQ(::poll(&watched, 1, 0), 0);
}

TEST_F(Waking, AFrameEndsASleepBeforeItsTimer) {
  constexpr int requests = 20;
  start(Mode::alone);
  if (!is_server()) return ask(requests, 3ms);
  WireSleep sleep;
  int by_wire = 0;
  for (int left = requests; left > 0; --left) {
    match::Request& request = post();
    while (!request.done) {
      engine().arm();
      if (engine().poll(Clock::now())) continue;
      engine().add_wakeups(sleep.prepare());
      by_wire += sleep.sleep(Clock::now(), {}) == WireSleep::Cause::wire ? 1 : 0;
      engine().poll(Clock::now());
    }
    match::release(request);
    send();
  }
  EXPECT_GT(by_wire, 0);
  EXPECT_LE(by_wire, 20 * requests) << "a descriptor stays readable";
}

// The two ranks have different modes, which halves the time.
TEST_F(Waking, AnIdleStandbyOrPinnedThreadIsLeftAsleep) {
  start(is_server() ? Mode::standby : Mode::pinned);
  ask(100, {});  // on verbs, enough to earn an eager ring
  expect_idle("oriel-");
}

TEST_F(Waking, AThreadThatWaitsIsLeftAsleepAndSoIsItsStandby) {
  start(Mode::standby);
  const std::jthread waiter([&] {
    ::pthread_setname_np(::pthread_self(), "oriel-waiter");
    is_server() ? receive()
                : static_cast<void>(executor->run(600ms, [] { return Errc::would_block; }));
  });
  if (is_server()) return expect_idle("oriel-");
  std::this_thread::sleep_for(800ms);
  send();
}

TEST_F(Waking, TheStandbyIsNotWokenForTheFramesOfAProgramThatCalls) {
  start(Mode::standby);
  const ThreadWakeups wakeups("oriel-standby");
  for (int left = shared->config.faults.any() ? 50 : 500; left > 0; --left) meet();
  EXPECT_LE(wakeups.count(), 20 + 2 * (wakeups.elapsed() / nap_time));
}

}  // namespace
}  // namespace oriel::dataplane
