// Threads that use windows at once: each its own, one together, and one epoch together.
#include <poll.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <numeric>
#include <optional>
#include <thread>

#include "tests/threads/runs.hpp"
#include "tests/threads/threads.hpp"

namespace oriel::test {
namespace {

using namespace runs;

/// A window that any thread can make on any group, with the memory that it may borrow.
struct Made {
  Made(Flavour flavour, Group& group, std::size_t count)
      : memory(flavour == Flavour::create ? count : 0),
        window(flavour == Flavour::create ? Window<Word>::create(group, memory)
                                          : Window<Word>::allocate(group, count)) {}

  Words memory;
  Window<Word> window;
};

/// One thread's trips through each kind of epoch. It writes to the next rank, and has `span`
/// elements of every part to itself. `group` has the window's ranks, and no other thread uses it.
class Tour {
 public:
  static constexpr std::size_t span = long_run;

  Tour(Window<Word>& window, Group& group, int thread)
      : window_(window), group_(group), base_(thread * span) {}

  void lock() {
    for (Word round = 0; round < rounds; ++round) {
      auto epoch = window_.lock(next_, round % 2 == 0 ? Lock::exclusive : Lock::shared);
      const Words sent = values(me_, 1, round);
      epoch.put(base_, sent);
      epoch.unlock();
      group_.barrier();
      auto own = window_.lock(me_, Lock::shared);
      expect_arrived(1, round);
      own.unlock();
      group_.barrier();
    }
  }
  void lock_all() {
    for (Word round = 0; round < rounds; ++round) {
      auto all = window_.lock_all();
      const Words sent = values(me_, 2, round);
      all[next_].put_async(base_, sent);
      all.flush();
      Words read(sent.size());
      all[next_].get(base_, read);
      EXPECT_EQ(read, sent);
      all.unlock();
      group_.barrier();
      expect_arrived(2, round);
      group_.barrier();
    }
  }
  void fence() {
    auto epoch = window_.fence(Promise::no_precede);
    for (Word round = 0; round < rounds; ++round) {
      const Words sent = values(me_, 3, round);
      epoch[next_].put_async(base_, sent);
      epoch.fence();
      expect_arrived(3, round);
      epoch.fence(round + 1 == rounds ? Promise::no_succeed : Promise::none);
    }
  }
  void post_and_start() {
    for (Word round = 0; round < rounds; ++round) {
      ExposureEpoch exposure = window_.post({&previous_, 1});
      access(round);
      exposure.wait();
      expect_arrived(4, round);
    }
  }
  void every_epoch() {
    lock();
    lock_all();
    fence();
    post_and_start();
  }

  // The two halves of `post_and_start`, for two threads.
  void expose(Word round) {
    window_.post({&previous_, 1}).wait();
    expect_arrived(4, round);
  }
  void access(Word round) {
    auto epoch = window_.start({&next_, 1});
    const Words sent = values(me_, 4, round);
    epoch[next_].put(base_, sent);
    epoch.complete();
  }

 private:
  [[nodiscard]] Words values(Rank origin, Word kind, Word round) const {
    return run_of(length_in(round), scramble(scramble(base_, origin), kind * rounds + round));
  }
  void expect_arrived(Word kind, Word round) const {
    const Words expected = values(previous_, kind, round);
    EXPECT_TRUE(std::ranges::equal(window_.local().subspan(base_, expected.size()), expected))
        << "epochs of kind " << kind << ", round " << round;
  }

  Window<Word>& window_;
  Group& group_;
  std::size_t base_;
  Rank me_ = group_.rank();
  Rank next_ = (me_ + 1) % group_.size();
  Rank previous_ = (me_ + group_.size() - 1) % group_.size();
};

class ThreadWindows : public WindowJob {
 protected:
  std::vector<Group> duplicates(int count) {
    std::vector<Group> groups(count);
    for (Group& group : groups) group = world.duplicate();
    return groups;
  }

  /// Each thread's operations of every sort, on its own run of the next rank's part. It returns
  /// with the last of them incomplete, for the epoch's end to finish.
  static void use_every_operation(const Target<Word>& target, int thread) {
    const std::size_t base = 1 + thread * long_run;
    for (Word round = 0; round < rounds; ++round) {
      const Words sent = run_of(length_in(round), scramble(thread, round));
      const Words ones(sent.size(), 1);
      Words read(sent.size());
      if (round % 2 == 0) {
        target.put_async(base, sent);
      } else {
        target.put_request(base, sent).wait();
      }
      EXPECT_EQ(retry([&] { return target.try_flush(); }), no_error);
      target.get_async(base, read);
      target.flush_local();
      EXPECT_EQ(read, sent);

      target.accumulate_async(base, ones, Reduction::sum);
      target.get_accumulate_request(base, ones, read, Reduction::sum).wait();
      EXPECT_EQ(read, run_of(sent.size(), sent[0] + 1));
      EXPECT_EQ(target.compare_swap(base, sent[0] + 2, round), sent[0] + 2);
      target.flush();
      const Layout alternate = Layout::strided<Word>((sent.size() + 1) / 2, 1, 2);
      read.resize(alternate.size() / sizeof(Word));
      target.get_request({base, alternate}, read).wait();
      EXPECT_EQ(read.front(), round);
      for (std::size_t i = 1; i < read.size(); ++i) ASSERT_EQ(read[i], sent[2 * i] + 2);
      target.accumulate(0, 1, Reduction::sum);
    }
    target.put(base, ~Word(thread));
  }
  static constexpr std::size_t room_for_every_operation = 1 + threads * long_run;
  static void expect_every_operation(const Window<Word>& window) {
    EXPECT_EQ(window.local()[0], threads * rounds);
    for (int thread = 0; thread < threads; ++thread) {
      EXPECT_EQ(window.local()[1 + thread * long_run], ~Word(thread));
    }
  }
};
FOR_BOTH_FLAVOURS(ThreadWindows);

TEST_P(ThreadWindows, EachWithItsOwnGroupAndWindowGoesThroughEveryKindOfEpoch) {
  std::vector<Group> groups = duplicates(2);
  in_threads(2, [&](int thread) {
    Made made(GetParam(), groups[thread], 2 * Tour::span);
    Tour(made.window, groups[thread], thread).every_epoch();
    made.window.free();
  });
}

TEST_P(ThreadWindows, AllOnOneWindowGoThroughEveryKindOfEpoch) {
  std::vector<Group> groups = duplicates(2);
  Window<Word> window = make_window(2 * Tour::span);
  in_threads(2, [&](int thread) {
    Tour tour(window, groups[thread], thread);
    tour.lock();
    tour.lock_all();
  });
  // A rank has one fence epoch, one exposure and one access epoch at a time.
  in_threads(2, [&](int thread) {
    Tour tour(window, groups[thread], thread);
    thread == 0 ? tour.fence() : tour.post_and_start();
  });
  in_threads(2, [&](int thread) {
    Tour tour(window, groups[thread], 0);
    for (Word round = 0; round < rounds; ++round) {
      thread == 0 ? tour.expose(round) : tour.access(round);
    }
  });
}

TEST_P(ThreadWindows, KeepEpochsOfFourKindsGoingOnOneWindowAtOnce) {
  constexpr std::array kinds{&Tour::lock, &Tour::lock_all, &Tour::fence, &Tour::post_and_start};
  std::vector<Group> groups = duplicates(kinds.size());
  Window<Word> window = make_window(kinds.size() * Tour::span);
  in_threads(kinds.size(),
             [&](int thread) { (Tour(window, groups[thread], thread).*kinds[thread])(); });
}

// The waits on rank 0 can end only after its last thread has been through all of its epochs.
TEST_P(ThreadWindows, ThatWaitInAFenceForALockOrForAnOriginHoldUpNoOther) {
  REQUIRE_RANKS(2);
  Window<Word> stalled = make_window(3);
  Window<Word> lively = make_window(Tour::span);
  const Rank first = 0;
  const Rank second = 1;
  std::optional<Epoch<Word>> held;
  if (me == second) held = stalled.lock(second, Lock::exclusive);
  world.barrier();

  const auto fence = [&] { stalled.fence()[next].put(0, 10); };
  if (me == first) {
    std::latch waiting(4);
    in_threads(4, [&](int thread) {
      waiting.arrive_and_wait();
      if (thread == 0) {
        fence();
      } else if (thread == 1) {
        EXPECT_EQ(stalled.lock(second, Lock::exclusive).get(1), 11U);
      } else if (thread == 2) {
        stalled.post({&second, 1}).wait();
        EXPECT_EQ(stalled.local()[2], 12U);
      } else {
        Tour(lively, world, 0).every_epoch();
      }
    });
  } else {
    Tour(lively, world, 0).every_epoch();
    if (held) {
      held->put(1, 11);
      held->unlock();
      stalled.start({&first, 1})[first].put(2, 12);
    }
    fence();
  }
  EXPECT_EQ(stalled.local()[0], 10U);
}

TEST_P(ThreadWindows, ShareALockEpoch) {
  Window<Word> window = make_window(room_for_every_operation);
  auto epoch = window.lock(next, Lock::exclusive);
  in_threads(threads, [&](int thread) { use_every_operation(epoch, thread); });
  epoch.unlock();
  world.barrier();
  expect_every_operation(window);
}

TEST_P(ThreadWindows, ShareAFenceEpoch) {
  Window<Word> window = make_window(room_for_every_operation);
  auto epoch = window.fence();
  in_threads(threads, [&](int thread) { use_every_operation(epoch[next], thread); });
  epoch.fence(Promise::no_succeed);
  expect_every_operation(window);
}

TEST_P(ThreadWindows, ShareAnAccessEpochThatBeginsBeforeItsPost) {
  Window<Word> window = make_window(room_for_every_operation);
  auto epoch = window.start({&next, 1});
  std::optional<ExposureEpoch> exposure;
  in_threads(threads + 1, [&](int thread) {
    if (thread < threads) return use_every_operation(epoch[next], thread);
    exposure = window.post({&previous, 1});
  });
  epoch.complete();
  exposure.value().wait();
  expect_every_operation(window);
}

TEST_P(ThreadWindows, ShareALockAllEpochWhileAnotherTouchesAndFlushesEveryRank) {
  Window<Word> window = make_window(room_for_every_operation + 1);
  auto all = window.lock_all();
  in_threads(threads + 1, [&](int thread) {
    if (thread < threads) return use_every_operation(all[next], thread);
    for (Word turn = 0; turn < rounds * ranks; ++turn) {
      all[static_cast<Rank>(turn % ranks)].accumulate(room_for_every_operation, 1, Reduction::sum);
      turn % 3 == 0 ? all.flush_local() : all.flush();
    }
  });
  all.unlock();
  world.barrier();
  expect_every_operation(window);
  EXPECT_EQ(window.local().back(), rounds * ranks);
}

// They start while the lock is another epoch's, so their operations meet the grant half way.
TEST_P(ThreadWindows, ShareAnEpochWhoseLockComesLate) {
  REQUIRE_RANKS(2);
  Window<Word> window = make_window(room_for_every_operation);
  auto own = window.lock(me, Lock::exclusive);
  world.barrier();
  std::optional<Epoch<Word>> epoch;
  in_threads(1, [&](int) { epoch = window.lock(next, Lock::shared); });
  in_threads(threads + 1, [&](int thread) {
    if (thread < threads) return use_every_operation(epoch.value(), thread);
    EXPECT_ERROR(timed_out, window.wait_notification(any_source, any_tag, briefly));
    EXPECT_EQ(std::ranges::count(window.local(), 0), std::ssize(window.local()));
    own.unlock();
  });
  epoch.value().unlock();
  world.barrier();
  expect_every_operation(window);
}

TEST_P(ThreadWindows, OfAllRanksFetchDifferentValuesFromOneWord) {
  constexpr std::size_t each = 50;
  for (const bool word_atomics : {false, true}) {
    Word word = 0;
    const WindowOptions options{.word_atomics = word_atomics};
    auto window = GetParam() == Flavour::create ? Window<Word>::create(world, {&word, 1}, options)
                                                : Window<Word>::allocate(world, 1, options);
    Words mine(threads * each);
    in_threads(threads, [&](int thread) {
      auto epoch = window.lock(0, Lock::shared);
      for (Word& fetched : std::span(mine).subspan(thread * each, each)) {
        fetched = epoch.fetch_add(0, 1);
        EXPECT_GT(epoch.compare_swap(0, fetched, 0), fetched);
      }
    });
    Words all(mine.size() * ranks);
    world.allgather(mine, all);
    std::ranges::sort(all);
    EXPECT_EQ(all, run_of(all.size(), 0));
  }
}

// The two counts are read and written apart, so they differ if an epoch ever sees another's half.
TEST_P(ThreadWindows, ThatContendForExclusiveLocksLoseNoUpdateAndShowReadersNoHalf) {
  constexpr Word each = 12;
  Window<Word> window = make_window(2);
  in_threads(threads + 1, [&](int thread) {
    for (Word turn = 0; turn < each * ranks; ++turn) {
      const auto rank = static_cast<Rank>(turn % ranks);
      if (thread == threads) {
        auto all = window.lock_all();
        const Word first = all[rank].get(0);
        EXPECT_EQ(all[rank].get(1), first);
        continue;
      }
      auto epoch = window.lock(rank, Lock::exclusive);
      for (std::size_t index = 0; index < 2; ++index) {
        if (rank == me && thread == 0) {
          ++window.local()[index];
        } else {
          epoch.put(index, epoch.get(index) + 1);
        }
      }
    }
  });
  world.barrier();
  EXPECT_TRUE(std::ranges::equal(window.local(), Words(2, each * threads * ranks)));
}

TEST_P(ThreadWindows, ThatNestLocksInOneOrderDoNotDeadlock) {
  constexpr Word each = 10;
  std::array windows{make_window(1), make_window(1), make_window(1)};
  constexpr std::array<std::array<int, 2>, threads> pairs{{{0, 1}, {1, 2}, {0, 2}}};
  in_threads(threads, [&](int thread) {
    for (Word turn = 0; turn < each; ++turn) {
      auto outer = windows[pairs[thread][0]].lock(0, Lock::exclusive);
      auto inner = windows[pairs[thread][1]].lock(0, Lock::exclusive);
      inner.put(0, inner.get(0) + 1);
      outer.put(0, outer.get(0) + 1);
    }
  });
  world.barrier();
  for (Window<Word>& window : windows) {
    EXPECT_EQ(window.lock(0, Lock::shared).get(0), 2 * each * ranks);
  }
}

TEST_P(ThreadWindows, MakeUseAndFreeWindowsOfTheirOwnWhileAnotherStaysInUse) {
  std::vector<Group> groups = duplicates(threads);
  Window<Word> lasting = make_window(1);
  in_threads(threads, [&](int thread) {
    for (Word round = 0; round < rounds; ++round) {
      Made made(GetParam(), groups[thread], 1 + thread);
      EXPECT_EQ(made.window.size(next), 1U + thread);
      made.window.set_options({.coalescing_size = round});
      EXPECT_EQ(made.window.options().coalescing_size, round);
      made.window.fence()[next].put(thread, scramble(thread, round));
      EXPECT_EQ(made.window.local()[thread], scramble(thread, round));
      lasting.lock(next, Lock::shared).accumulate(0, 1, Reduction::sum);
      if (round % 2 == 0) made.window.free();
    }
  });
  world.barrier();
  EXPECT_EQ(lasting.local()[0], threads * rounds);
}

TEST_P(ThreadWindows, ThatCompeteForNotificationsGetEachOnceAndAfterItsValues) {
  constexpr Tag count = threads * rounds;
  Window<Word> window = make_window(count * long_run);
  std::vector<std::atomic<int>> deliveries(count);
  const auto values = [](Tag tag) { return run_of(length_in(tag), scramble(tag, 0)); };
  auto all = window.lock_all();
  in_threads(threads, [&](int thread) {
    for (Tag tag = thread * rounds; tag < (thread + 1) * rounds; ++tag) {
      const std::vector<Word> sent = values(tag);
      all[next].put_notify(tag * long_run, sent, tag);
      const Status status = tag % 2 == 0 ? window.wait_notification(any_source, any_tag)
                                         : window.notification_request(previous, any_tag).wait();
      ++deliveries.at(status.tag);
      const Words expected = values(status.tag);
      EXPECT_TRUE(std::ranges::equal(window.local().subspan(status.tag * long_run, expected.size()),
                                     expected));
    }
  });
  for (const std::atomic<int>& delivered : deliveries) ASSERT_EQ(delivered, 1);
}

TEST_P(ThreadWindows, AnEventLoopHearsOnceOfEachWindowRequestThatOthersAdd) {
  constexpr Word count = threads * rounds;
  Window<Word> window = make_window(long_run + count);
  std::iota(window.local().begin(), window.local().end(), 0);
  world.barrier();
  std::vector<Words> read(count);
  std::vector<int> reports(3 * count);
  const Word one = 1;
  auto all = window.lock_all();
  CompletionQueue queue(node);
  pollfd watched{queue.descriptor(), POLLIN, 0};

  const auto add = [&](Word number) {
    read[number].resize(length_in(number % rounds));
    queue.add(all[next].get_request(0, read[number]), number);
    queue.add(window.notification_request(previous, number), count + number);
    queue.add(all[next].accumulate_request(long_run + number, {&one, 1}, Reduction::sum),
              2 * count + number);
    all[next].put_notify(0, {}, number);
  };
  in_threads(threads + 1, [&](int thread) {
    for (Word round = 0; thread < threads && round < rounds; ++round) add(thread * rounds + round);
    for (std::size_t left = reports.size(); thread == threads && left > 0; --left) {
      Completed completed;
      ASSERT_EQ(::poll(&watched, 1, -1), 1);
      ASSERT_EQ(queue.poll({&completed, 1}), 1U);
      EXPECT_EQ(completed.error, no_error);
      ++reports.at(completed.context);
      if (completed.context >= count) continue;
      EXPECT_EQ(read[completed.context], run_of(length_in(completed.context % rounds), 0));
    }
  });
  all.unlock();
  world.barrier();
  EXPECT_EQ(reports, std::vector(reports.size(), 1));
  EXPECT_TRUE(std::ranges::equal(window.local().last(count), run_of(count, long_run + 1)));
}

TEST_P(ThreadWindows, EachOnAnEngineOfItsOwnGoesThroughEveryKindOfEpoch) {
  Node second;
  const std::array groups{&world, &second.world()};
  in_threads(groups.size(), [&](int thread) {
    Made made(GetParam(), *groups[thread], 2 * Tour::span);
    Tour(made.window, *groups[thread], thread).every_epoch();
  });
}

TEST_P(ThreadWindows, DriveAnEngineBetweenThemWhereThereIsNoStandbyThread) {
  Node unattended({.progress = "caller,standby=off"});
  std::array groups{unattended.world().duplicate(), unattended.world().duplicate()};
  Made made(GetParam(), unattended.world(), groups.size() * Tour::span);
  in_threads(groups.size(), [&](int thread) {
    Tour tour(made.window, groups[thread], thread);
    tour.lock();
    tour.lock_all();
    thread == 0 ? tour.fence() : tour.post_and_start();
  });
}

}  // namespace
}  // namespace oriel::test
