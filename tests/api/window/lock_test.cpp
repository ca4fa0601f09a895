// Locks and epochs: exclusion, fairness and progress.
#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <latch>
#include <optional>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class Locks : public WindowJob {};
FOR_EVERY_FLAVOUR(Locks);

/// A shared window's locks are held on return, so it cannot show these.
class DeferredLocks : public WindowJob {
 protected:
  /// Sends what `epoch` has waiting, and returns once `target` has had a later message from this
  /// rank. The target must call `wait_for_request`.
  void queue_request(const Epoch<Word>& epoch, Rank target) {
    EXPECT_EQ(epoch.try_flush(), Errc::would_block);
    world.send_synchronous(target, 1, {});
  }
  void wait_for_request(Rank origin) { world.receive(origin, 1, {}); }

  /// Collective. The thread waits in the next rank's queue to put a 7.
  std::jthread queue_writer(Window<Word>& window) {
    std::promise<void> queued;
    const std::future<void> is_queued = queued.get_future();
    std::jthread writer([this, &window, queued = std::move(queued)]() mutable {
      auto epoch = window.lock(next, Lock::exclusive);
      epoch.put(0, 7);
      queue_request(epoch, next);
      queued.set_value();
    });
    wait_for_request(previous);
    is_queued.wait();
    world.barrier();
    return writer;
  }
};
FOR_FLAVOURS(DeferredLocks, Flavour::allocate, Flavour::create, Flavour::dynamic);

/// Not atomic: only an exclusive lock makes it safe.
void increment(const Target<Word>& target) { target.put(0, target.get(0) + 1); }

TEST_P(Locks, AnExclusiveOneHasOneHolderAmongRanksAndThreads) {
  constexpr int threads = 3;
  constexpr Word rounds = 10;
  auto window = make_window(1);
  in_threads(threads, [&](int) {
    for (Word round = 0; round < rounds; ++round) increment(window.lock(0, Lock::exclusive));
  });
  world.barrier();
  EXPECT_EQ(window.lock(0, Lock::shared).get(0), rounds * threads * ranks);
}

TEST_P(Locks, ThreadsOnWindowsOfTheirOwnDoNotBlockEachOther) {
  std::array windows{make_window(1), make_window(1)};
  std::latch both_held(2);
  in_threads(2, [&](int thread) {
    auto epoch = windows[thread].lock(next, Lock::exclusive);
    increment(epoch);
    both_held.arrive_and_wait();
  });
  world.barrier();
  for (const auto& window : windows) EXPECT_EQ(window.local()[0], 1U);
}

TEST_P(Locks, SharedOnesAreHeldTogether) {
  auto window = make_window(1);
  auto epoch = window.lock(0, Lock::shared);
  auto all = window.lock_all(Acquire::in_rank_order);
  epoch.fetch_add(0, 1);
  world.barrier();
  EXPECT_EQ(all[0].get(0), static_cast<Word>(ranks));
}

TEST_P(Locks, ReadersNeverSeeAWritersHalfDoneWork) {
  auto window = make_window(2);
  for (Word round = 1; round <= 10; ++round) {
    auto writer = window.lock(0, Lock::exclusive);
    writer.put(0, round * ranks + me);
    writer.flush();
    writer.put(1, round * ranks + me);
    writer.unlock();
    auto reader = window.lock(0, Lock::shared);
    const Word first = reader.get(0);
    ASSERT_EQ(reader.get(1), first);
  }
}

TEST_P(DeferredLocks, ALaterReaderDoesNotOvertakeAQueuedWriter) {
  REQUIRE_RANKS(3);
  auto window = make_window(1);
  if (me == 0) {
    auto first_reader = window.lock(0, Lock::shared);
    for (const Rank rank : {1, 2}) {
      notify(world, rank);
      wait_for_request(rank);
    }
  } else if (me == 1) {
    wait_for(world, 0);
    auto writer = window.lock(0, Lock::exclusive);
    writer.put(0, 7);
    queue_request(writer, 0);
  } else if (me == 2) {
    wait_for(world, 0);
    Word seen = 0;
    auto reader = window.lock(0, Lock::shared);
    reader.get_async(0, std::span(&seen, 1));
    queue_request(reader, 0);
    reader.unlock();
    EXPECT_EQ(seen, 7U);
  }
}

TEST_P(Locks, PairsTakenInRankOrderDoNotDeadlock) {
  REQUIRE_RANKS(3);
  constexpr Word rounds = 15;
  auto window = make_window(1);
  for (Word round = 0; round < rounds; ++round) {
    auto lower = window.lock(std::min(me, next), Lock::exclusive);
    auto higher = window.lock(std::max(me, next), Lock::exclusive);
    increment(higher);
    increment(lower);
  }
  world.barrier();
  EXPECT_EQ(window.local()[0], 2 * rounds);
}

TEST_P(Locks, WindowsTakenInAFixedOrderDoNotDeadlock) {
  constexpr Word rounds = 15;
  auto first = make_window(1);
  auto second = make_window(1);
  for (Word round = 0; round < rounds; ++round) {
    auto outer = first.lock(0, Lock::exclusive);
    auto inner = second.lock(ranks - 1, Lock::exclusive);
    increment(inner);
    increment(outer);
  }
  world.barrier();
  EXPECT_EQ(first.lock(0, Lock::shared).get(0), rounds * ranks);
  EXPECT_EQ(second.lock(ranks - 1, Lock::shared).get(0), rounds * ranks);
}

TEST_P(DeferredLocks, LockAllEpochsCrossOverPastQueuedWriters) {
  REQUIRE_RANKS(2);
  for (const Rank first_target : {me, next}) {
    auto window = make_window(1);
    auto all = window.lock_all();
    all[first_target].flush();
    EXPECT_EQ(all[first_target].get(0), 0U);
    world.barrier();

    std::jthread writer = queue_writer(window);

    for (Rank rank = 0; rank < ranks; ++rank) EXPECT_EQ(all[rank].get(0), 0U);
    world.barrier();
    all.unlock();
    writer.join();
    world.barrier();
    EXPECT_EQ(window.local()[0], 7U);
  }
}

TEST_P(DeferredLocks, LockAllEpochsOnTwoWindowsCrossOverPastQueuedWriters) {
  REQUIRE_RANKS(2);
  auto first = make_window(1);
  auto second = make_window(1);
  auto on_first = first.lock_all();
  auto on_second = second.lock_all();
  EXPECT_EQ(on_first[me].get(0), 0U);
  std::optional<Epoch<Word>> reader;
  in_threads(1, [&](int) { reader.emplace(second.lock(me, Lock::shared)); });
  world.barrier();

  std::jthread writer = queue_writer(second);

  EXPECT_EQ(on_second[next].get(0), 0U);
  world.barrier();
  on_second.unlock();
  reader.reset();
  writer.join();
  world.barrier();
  EXPECT_EQ(second.local()[0], 7U);
}

// The writer waits for a reader that waits at a barrier, so holding the epochs back for good would
// be a deadlock.
TEST_P(DeferredLocks, ALockAllThatPassedAWriterMakesTheNextBackOffButNotForEver) {
  REQUIRE_RANKS(2);
  auto window = make_window(1);
  std::optional<Epoch<Word>> reader;
  in_threads(1, [&](int) { reader.emplace(window.lock(me, Lock::shared)); });
  world.barrier();
  std::jthread writer = queue_writer(window);

  // A first lock on this rank would queue behind a writer, but not once another window is held.
  auto other = make_window(1);
  auto outer = other.lock_all();
  outer[me].flush();
  EXPECT_EQ(window.lock_all()[next].get(0), 0U);
  {
    Word seen = 1;
    auto all = window.lock_all();
    EXPECT_EQ(all[next].try_get_async(0, std::span(&seen, 1)), Errc::would_block);
    EXPECT_EQ(all[next].get(0), 0U);
  }
  world.barrier();
  reader.reset();
  writer.join();
  world.barrier();
  EXPECT_EQ(window.lock_all()[next].get(0), 7U);
}

// Each reader stays until another has come, or for a while, so that the part is never free by
// chance.
TEST_P(DeferredLocks, OverlappingLockAllEpochsDoNotStarveAWriter) {
  REQUIRE_RANKS(2);
  auto window = make_window(1);
  std::atomic<int> arrivals = 0;
  const auto read_until_written = [&] {
    for (Word seen = 0; seen == 0;) {
      auto all = window.lock_all();
      all[1].flush();
      seen = all[0].get(0);
      const int mine = ++arrivals;
      const auto until = std::chrono::steady_clock::now() + briefly;
      while (arrivals == mine && std::chrono::steady_clock::now() < until) {
        std::this_thread::sleep_for(briefly / 50);
      }
    }
  };
  if (me != 1) return;
  in_threads(3, [&](int thread) {
    if (thread != 0) return read_until_written();
    while (arrivals < 2) std::this_thread::sleep_for(briefly / 50);
    window.lock(0, Lock::exclusive).put(0, 7);
  });
  EXPECT_EQ(window.lock(0, Lock::shared).get(0), 7U);
}

TEST_P(Locks, OneThatTimedOutHoldsUpNoLaterReader) {
  auto window = make_window(1);
  std::optional<Epoch<Word>> reader;
  in_threads(1, [&](int) { reader.emplace(window.lock(me, Lock::shared)); });
  world.barrier();
  EXPECT_ERROR(timed_out, window.lock(next, Lock::exclusive, briefly).flush(briefly));
  EXPECT_ERROR(timed_out, window.lock(next, Lock::exclusive, briefly).get(0, briefly));
  EXPECT_ERROR(timed_out, window.lock(next, Lock::exclusive, briefly).unlock(briefly));
  EXPECT_EQ(window.lock(next, Lock::shared).get(0), 0U);
  world.barrier();
}

TEST_P(Locks, TimeoutsThatRaceWithGrantsKeepExclusionAndLeaveTheLockFree) {
  constexpr int threads = 3;
  constexpr Word rounds = 6;
  auto window = make_window(1);
  in_threads(threads, [&](int thread) {
    for (Word round = 0; round < rounds; ++round) {
      for (Word attempt = 0; attempt < 3; ++attempt) {
        const std::chrono::microseconds time_limit(
            1 << scramble(me * threads + thread, 3 * round + attempt) % 14);
        try {
          window.lock(0, attempt == 1 ? Lock::shared : Lock::exclusive, time_limit)
              .flush(time_limit);
        } catch (const Error& error) {
          EXPECT_EQ(error.code(), Errc::timed_out);
        }
      }
      increment(window.lock(0, Lock::exclusive));
    }
  });
  world.barrier();
  EXPECT_EQ(window.lock(0, Lock::exclusive).get(0), rounds * threads * ranks);
}

TEST_P(DeferredLocks, LockAllInRankOrderHoldsEveryRankOnReturnButOnFirstUseNone) {
  auto window = make_window(1);
  for (const Acquire acquire : {Acquire::on_first_use, Acquire::in_rank_order}) {
    std::optional<EpochAll<Word>> all;
    if (me == 0) all.emplace(window.lock_all(acquire));
    world.barrier();
    in_threads(1, [&](int) {
      if (acquire == Acquire::in_rank_order) {
        EXPECT_ERROR(timed_out, window.lock(me, Lock::exclusive, briefly));
      } else {
        EXPECT_EQ(window.lock(me, Lock::exclusive).get(0), 0U);
      }
    });
    world.barrier();
  }
}

TEST_P(Locks, ATargetThatCallsNothingStillAnswers) {
  REQUIRE_RANKS(2);
  if (has_no_standby()) GTEST_SKIP() << "needs an engine that polls unasked";
  enum Index { target_is_away, target_may_return, counter };
  auto window = make_window(3);
  if (me == 1) {
    __atomic_store_n(&window.local()[target_is_away], 1, __ATOMIC_RELEASE);
    spin_until(window.local()[target_may_return], 1);
    EXPECT_EQ(window.lock(me, Lock::shared).get(counter), 10U);
  } else if (me == 0) {
    while (window.lock(1, Lock::shared).get(target_is_away) == 0) std::this_thread::yield();
    for (Word round = 0; round < 10; ++round) {
      EXPECT_EQ(window.lock(1, Lock::exclusive).fetch_add(counter, 1), round);
    }
    window.lock(1, Lock::exclusive).put(target_may_return, 1);
  }
}

TEST_P(Locks, UnderNoCheckNoneIsTakenYetOperationsComplete) {
  auto window = make_window(2);
  std::optional<Epoch<Word>> held;
  in_threads(1, [&](int) { held.emplace(window.lock(me, Lock::exclusive)); });
  world.barrier();
  window.lock(next, Lock::exclusive, Promise::no_check).put(0, 7);
  window.lock_all(Promise::no_check)[next].accumulate(1, 8, Reduction::sum);
  EXPECT_ERROR(invalid_argument, window.lock(next, Lock::shared, Promise::no_put));
  world.barrier();
  EXPECT_EQ(window.local()[0], 7U);
  EXPECT_EQ(window.local()[1], 8U);
}

TEST_P(Locks, SyncShowsAFlagAndTheDataFlushedBeforeIt) {
  const std::vector<Word> data(1000, 7);
  auto window = make_window(data.size() + 1);
  auto all = window.lock_all();
  all[next].put(1, data);
  all[next].flush();
  all[next].accumulate(0, 1, Reduction::replace);
  while (__atomic_load_n(window.local().data(), __ATOMIC_RELAXED) == 0) window.sync();
  window.sync();
  EXPECT_TRUE(std::ranges::equal(window.local().subspan(1), data));
}

TEST_P(Locks, AnEndedEpochRefusesEveryCallEvenOnceItsStateIsReused) {
  auto window = make_window(1);
  auto ended = window.lock(next, Lock::exclusive);
  const Target<Word> copy = ended;
  ended.unlock();
  auto later = window.lock(next, Lock::exclusive);
  for (const Target<Word>& target : {copy, Target<Word>(ended)}) {
    EXPECT_ERROR_NAMING(no_epoch, "epoch", target.put(0, 1));
    EXPECT_ERROR(no_epoch, target.get(0));
    EXPECT_ERROR(no_epoch, target.accumulate_async(0, window.local(), Reduction::sum));
    EXPECT_ERROR(no_epoch, target.flush());
    EXPECT_ERROR(no_epoch, target.flush_local());
    EXPECT_EQ(target.try_put(0, window.local()), Errc::no_epoch);
    EXPECT_EQ(target.try_flush(), Errc::no_epoch);
  }
  EXPECT_ERROR(no_epoch, ended.unlock());
  EXPECT_EQ(later.get(0), 0U);
  later.unlock();
  window.free();
  EXPECT_ERROR(no_epoch, copy.get(0));
}

TEST_P(Locks, MovingAnEpochKeepsItsLockAndEndsTheOneReplaced) {
  auto first = make_window(1);
  auto second = make_window(1);
  auto epoch = first.lock(next, Lock::exclusive);
  epoch.put(0, 1);
  auto other = second.lock(next, Lock::exclusive);
  epoch = std::move(other);
  EXPECT_ERROR(no_epoch, other.put(0, 3));  // NOLINT(bugprone-use-after-move)
  epoch.put(0, 2);
  epoch.unlock();
  world.barrier();
  EXPECT_EQ(first.lock(me, Lock::exclusive).get(0), 1U);
  EXPECT_EQ(second.lock(me, Lock::exclusive).get(0), 2U);
}

}  // namespace
}  // namespace oriel::test
