// Ranks that wait for each other in different groups or windows. Each test makes a node of its own.
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <exception>
#include <optional>
#include <string>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

/// The last rank skips a call, and goes on to the window's end.
class Deadlock : public ::testing::Test {
 protected:
  /// Expects the call of some rank to name the skipper's, and those of the others to fail somehow.
  void expect_named(const std::string& words, const std::function<void(Window<Word>&)>& call) {
    Group witnesses = world.duplicate();
    int named = 0;
    try {
      auto window = Window<Word>::allocate(world, 1);
      if (world.rank() != skipper) call(window);
    } catch (const Error& error) {
      named = std::string(error.what()).find(words) != std::string::npos ? 1 : 0;
    }
    EXPECT_GE(witnesses.allreduce(named, Reduction::sum), 1);
  }

  // A rank that the broadcast did reach hears of the mistake only as it leaves.
  Node node{{.failure_handler = [](const Error& error) {
    EXPECT_EQ(error.code(), Errc::invalid_argument);
  }}};
  Group& world = node.world();
  const Rank skipper = world.size() - 1;
  const std::string last = "rank " + std::to_string(skipper);
};

TEST_F(Deadlock, OfABarrierWithAWindowsDestructorNamesBoth) {
  expect_named("called barrier where " + last + " called free or ~Window",
               [&](Window<Word>& /*window*/) { world.barrier(); });
}

TEST_F(Deadlock, OfALongBroadcastThatOnlyItsRootWaitsIn) {
  Bytes data(rendezvous_size);
  expect_named(last + " called free or ~Window",
               [&](Window<Word>& /*window*/) { world.broadcast(0, data); });
}

TEST_F(Deadlock, OfACollectivesRequest) {
  expect_named("called barrier where " + last + " called free or ~Window",
               [&](Window<Word>& /*window*/) { world.barrier_async().wait(); });
}

// Ranks 0 and 1 wait only for each other, but rank 0's collective waits for one that is busy.
TEST_F(Deadlock, IsNotACycleThatACollectiveInTheBackgroundBreaks) {
  if (world.size() < 3) GTEST_SKIP() << "needs 3 ranks";
  const Rank me = world.rank();
  Group trio = world.split(me < 2 || me == skipper ? 0 : 1 + me);
  std::array<Word, 1> word{};
  if (me == skipper) std::this_thread::sleep_for(80 * briefly);
  // The scatter's one message to rank 1 is queued behind a gather that only rank 0 waits in.
  std::vector<Word> all(trio.size());
  std::array requests{trio.gather_async(0, word, all), trio.scatter_async(0, all, word)};
  if (me == 0) wait_for(world, 1);
  wait_all(requests);
  if (me == 1) notify(world, 0);
}

TEST_F(Deadlock, OfAReceive) {
  expect_named("deadlock with the job's " + last + ", which waits in free or ~Window",
               [&](Window<Word>& /*window*/) {
                 if (world.rank() == 0) world.receive(skipper, 1, {});
               });
}

TEST_F(Deadlock, OfAnExposure) {
  expect_named("wait for an exposure", [&](Window<Word>& window) {
    if (world.rank() == 0) window.post(std::array{skipper}).wait();
  });
}

TEST_F(Deadlock, OfAnOperationThatWaitsForAPost) {
  expect_named("put on " + last, [&](Window<Word>& window) {
    if (world.rank() == 0) window.start(std::array{skipper})[skipper].put(0, 1);
  });
}

TEST_F(Deadlock, OfANotification) {
  expect_named("deadlock with the job's " + last, [&](Window<Word>& window) {
    if (world.rank() == 0) window.wait_notification(skipper, 1);
  });
}

TEST(DeadlockOfDestructors, GoesToTheHandler) {
  int failures = 0;
  Node node({.failure_handler = [&](const Error& error) {
    EXPECT_NE(std::string(error.what()).find("on another group or window"), std::string::npos);
    ++failures;
  }});
  std::array<std::optional<Window<Word>>, 2> windows;
  for (auto& window : windows) window = Window<Word>::allocate(node.world(), 1);
  windows[node.world().rank() == 0 ? 0 : 1].reset();
  windows = {};
  EXPECT_GE(node.world().allreduce(failures, Reduction::sum), 1);
}

// Rank 0 is busy, and each other rank waits for the one before it. Then rank 0 has a second thread.
TEST_F(Deadlock, IsNotALongChainOfWaitsNorACycleThatAnotherThreadBreaks) {
  constexpr auto long_enough = 80 * briefly;
  const Rank me = world.rank();
  const Rank next = (me + 1) % world.size();
  const Rank previous = (me + skipper) % world.size();
  const auto pass_on = [&] { notify(world, next); };
  for (const bool has_thread : {false, true}) {
    std::jthread starter;
    const auto start = [&] {
      std::this_thread::sleep_for(long_enough);
      pass_on();
    };
    if (me == 0) has_thread ? void(starter = std::jthread(start)) : start();
    EXPECT_NO_THROW(wait_for(world, previous));
    if (me != 0) pass_on();
  }
}

/// The same, for the kinds of wait whose detection owes nothing more to the wire.
class WaitCycle : public Deadlock {
 protected:
  void expect_named_at_rank_0(const std::string& call, const std::function<void()>& wait) {
    expect_named(call + ": deadlock with the job's rank", [&](Window<Word>& /*window*/) {
      if (world.rank() == 0) wait();
    });
  }
};

TEST_F(WaitCycle, ThroughAWildcardProbe) {
  expect_named_at_rank_0("probe for any rank with tag 1", [&] { world.probe(any_source, 1); });
}

TEST_F(WaitCycle, ThroughAWaitForAny) {
  expect_named_at_rank_0("wait for any request", [&] {
    std::array requests{world.receive_async(any_source, 1, {}),
                        world.receive_async(skipper, 2, {})};
    wait_any(requests);
  });
}

TEST_F(WaitCycle, ThroughACompletionQueue) {
  expect_named_at_rank_0("wait for any request", [&] {
    CompletionQueue queue(node);
    queue.add(world.receive_async(skipper, 1, {}), 0);
    Completed completed;
    queue.wait({&completed, 1});
  });
}

TEST_F(WaitCycle, OfARankWithItself) {
  EXPECT_ERROR_NAMING(invalid_argument, "this rank itself", world.receive(world.rank(), 1, {}));
}

// The main thread joins one that is in the barrier, and another only listens.
TEST_F(WaitCycle, OfThreadsThatAllWaitOrJoin) {
  std::jthread listener([&] { EXPECT_NO_THROW(world.receive(any_source, 1, {})); });
  expect_named(last + " called free or ~Window", [&](Window<Word>& /*window*/) {
    std::exception_ptr failure;
    std::jthread([&] {
      try {
        world.barrier();
      } catch (const Error&) {
        failure = std::current_exception();
      }
    }).join();
    if (failure) std::rethrow_exception(failure);
  });
  world.send(world.rank(), 1, {});
}

TEST_F(WaitCycle, IsNotOneThatAThreadWillBreakOnceItsJoinTimesOut) {
  if (world.rank() == skipper) {
    wait_for(world, 0);
    notify(world, 0);
  }
  if (world.rank() != 0) return;
  std::jthread waiter([&] { EXPECT_NO_THROW(wait_for(world, skipper)); });
  timespec until{};
  ::clock_gettime(CLOCK_REALTIME, &until);
  ++until.tv_sec;
  EXPECT_EQ(::pthread_timedjoin_np(waiter.native_handle(), nullptr, &until), ETIMEDOUT);
  notify(world, skipper);
}

// Like a join, it waits with no timeout on a shared futex that holds a thread's id.
TEST_F(WaitCycle, IsNotOneThatAnotherProcessMayEndAThreadsWaitFor) {
  if (world.rank() != 0) return;
  constexpr std::size_t size = sizeof(pid_t);
  auto* word = static_cast<pid_t*>(
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t id = *word = ::gettid();
  const pid_t waker = ::fork();
  if (waker == 0) {
    ::usleep(600'000);
    *word = 0;
    ::syscall(SYS_futex, word, FUTEX_WAKE, 1);
    ::_exit(0);
  }
  std::thread sender([&] {
    ::syscall(SYS_futex, word, FUTEX_WAIT_BITSET, id, nullptr, nullptr, FUTEX_BITSET_MATCH_ANY);
    world.send(0, 1, {});
  });
  EXPECT_NO_THROW(world.receive(0, 1, {}));
  sender.join();
  ::waitpid(waker, nullptr, 0);
  ::munmap(word, size);
}

// In a container the first threads have the ids 1 and 2, which are common values to wait on.
TEST_F(WaitCycle, IsNotOneThatASignalHandlerMayEndAThreadsWaitFor) {
  if (world.rank() != 0) return;
  static std::atomic<pid_t> word;
  const pid_t id = word = ::gettid();
  const auto earlier = std::signal(SIGALRM, [](int /*number*/) {
    word = 0;
    word.notify_all();
  });
  ::ualarm(600'000, 0);
  std::thread sender([&] {
    word.wait(id);
    world.send(0, 1, {});
  });
  EXPECT_NO_THROW(world.receive(0, 1, {}));
  sender.join();
  std::signal(SIGALRM, earlier);
}

// Both of rank 0's threads wait for that rank alone, and the one that has no sender begins last.
TEST_F(WaitCycle, IsNotOneThatAListenerBreaksOnceItsSendersHaveLeft) {
  if (world.rank() != 0) return;
  const std::jthread listener([&] {
    std::this_thread::sleep_for(10 * briefly);
    EXPECT_ERROR_NAMING(peer_lost, "every other rank", world.receive(any_source, 1, {}));
    notify(world, 0);
  });
  EXPECT_NO_THROW(wait_for(world, 0));
}

// The same, with the cycle through another rank.
TEST_F(WaitCycle, IsNotOneThatAListenerBreaksOnceItsGroupHasLeft) {
  if (world.size() < 3) GTEST_SKIP() << "needs 3 ranks";
  Group pair = world.split(world.rank() == 0 || world.rank() == skipper, 0);
  if (world.rank() == 1) {
    EXPECT_NO_THROW(wait_for(world, 0));
    notify(world, 0);
  }
  if (world.rank() != 0) return;
  const std::jthread listener([&] {
    EXPECT_ERROR_NAMING(peer_lost, "every other rank", pair.probe(any_source, 1));
    notify(world, 1);
  });
  EXPECT_NO_THROW(wait_for(world, 1));
}

TEST(WaitCycleOfSenders, ThatHaveNoCredit) {
  Node node({.unexpected_limit = 0});
  Group& world = node.world();
  if (world.rank() > 1) return;
  if (world.rank() == 1) {
    world.receive(0, 2, {});
    while (world.receive(0, any_tag, {}).tag != 3) continue;
    return;
  }
  EXPECT_ERROR_NAMING(invalid_argument, "send to rank 1 with tag 1: deadlock", [&] {
    for (int sent = 0; sent < 10'000; ++sent) world.send(1, 1, {});
  }());
  for (const Tag tag : {2, 3}) world.send(1, tag, {});
}

}  // namespace
}  // namespace oriel::test
