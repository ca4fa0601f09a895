// Epochs as the window's state: locks, fences, post and start, and threads that share them.
#include <algorithm>
#include <numeric>

#include "job.hpp"

namespace oriel::test {
namespace {

class Epochs : public CAnyWindow {
 protected:
  int put(int rank, std::size_t index, Word word) {
    return oriel_put(window, word_at(rank, index), from(word), forever);
  }
  Word fetch_add(int rank, std::size_t index) {
    Word before = 0;
    EXPECT_OK(oriel_get_accumulate(window, word_at(rank, index), from(Word{1}), into(before),
                                   ORIEL_UINT64, ORIEL_SUM, forever));
    return before;
  }
  /// Not atomic, so only an exclusive lock makes it count.
  void increment_under_lock(int rank) {
    Word word = 0;
    EXPECT_OK(oriel_lock(window, rank, ORIEL_EXCLUSIVE, 0, forever));
    EXPECT_OK(oriel_get(window, word_at(rank, 0), into(word), forever));
    EXPECT_OK(put(rank, 0, word + 1));
    EXPECT_OK(oriel_unlock(window, rank, forever));
  }
};
FOR_EVERY_KIND(Epochs);

TEST_P(Epochs, AnExclusiveLockHasOneHolder) {
  constexpr Word rounds = 30;
  open(1);
  for (Word round = 0; round < rounds; ++round) increment_under_lock(0);
  EXPECT_EQ(contents(), Words{me == 0 ? rounds * ranks : 0});
}

TEST_P(Epochs, ALockThatTimesOutLeavesNoEpoch) {
  open(1);
  if (ranks == 1) GTEST_SKIP() << "needs 2 ranks";
  EXPECT_OK(oriel_lock(window, next, ORIEL_EXCLUSIVE, 0, forever));
  EXPECT_OK(oriel_flush(window, next, forever));
  barrier();
  EXPECT_CODE(ORIEL_TIMED_OUT, oriel_lock(window, me, ORIEL_SHARED, 0, a_moment));
  EXPECT_CODE(ORIEL_NO_EPOCH, put(me, 0, 5));
  EXPECT_CODE(ORIEL_NOT_LOCKED, oriel_unlock(window, me, forever));
  barrier();
  EXPECT_OK(oriel_unlock(window, next, forever));
  increment_under_lock(me);
  EXPECT_EQ(contents(), Words{1});
}

TEST_P(Epochs, AFlushOfEveryRankCoversSingleLocks) {
  open(1);
  const Word one = 1;
  for (int rank = 0; rank < ranks; ++rank) {
    EXPECT_OK(oriel_lock(window, rank, ORIEL_SHARED, ORIEL_NO_CHECK, forever));
    EXPECT_OK(oriel_accumulate_async(window, word_at(rank, 0), from(one), ORIEL_UINT64, ORIEL_SUM,
                                     nullptr, forever));
  }
  EXPECT_OK(oriel_flush(window, ORIEL_EVERY_RANK, forever));
  EXPECT_EQ(contents(), Words{Word(ranks)});
  for (int rank = 0; rank < ranks; ++rank) EXPECT_OK(oriel_unlock(window, rank, forever));
}

TEST_P(Epochs, LockAllCoversEveryRank) {
  open(1);
  Word total = 0;
  for (const int acquire : {ORIEL_ON_FIRST_USE, ORIEL_IN_RANK_ORDER}) {
    EXPECT_OK(oriel_lock_all(window, acquire, 0, forever));
    for (int rank = 0; rank < ranks; ++rank) fetch_add(rank, 0);
    EXPECT_OK(oriel_flush(window, ORIEL_EVERY_RANK, forever));
    total += ranks;
    EXPECT_EQ(contents(), Words{total});

    Word seen = 0;
    EXPECT_OK(oriel_get_async(window, word_at(next, 0), into(seen), nullptr, forever));
    EXPECT_OK(oriel_flush_local(window, ORIEL_EVERY_RANK, forever));
    EXPECT_EQ(seen, total);
    EXPECT_OK(oriel_unlock_all(window, forever));
    barrier();
  }
}

TEST_P(Epochs, EachFenceCompletesTheRoundBeforeIt) {
  open(2);
  EXPECT_OK(oriel_fence(window, ORIEL_NO_PRECEDE | ORIEL_NO_STORE, forever));
  for (Word round = 1; round <= 10; ++round) {
    EXPECT_OK(put(next, round % 2, round));
    EXPECT_OK(oriel_fence(window, round == 10 ? ORIEL_NO_SUCCEED : 0, forever));
    EXPECT_EQ(mine[round % 2], round);
  }
  EXPECT_CODE(ORIEL_NO_EPOCH, put(next, 0, 0));
}

TEST_P(Epochs, AFenceIsInTheWayOnlyOnceItsEpochIsUsed) {
  open(2);
  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_OK(put(next, 1, 7));
  EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_lock(window, next, ORIEL_SHARED, 0, forever));
  EXPECT_CODE(ORIEL_EPOCH_OPEN, oriel_start(window, &next, 1, 0));
  EXPECT_OK(oriel_fence(window, 0, forever));
  increment_under_lock(next);
  EXPECT_CODE(ORIEL_NO_EPOCH, put(next, 1, 0));
  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_EQ(fetch_add(next, 1), 7U);
  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_EQ(contents(), (Words{1, 8}));
}

TEST_P(Epochs, SettingOptionsEndsTheEpochOfAFence) {
  open(1);
  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_OK(put(next, 0, 7));
  EXPECT_OK(oriel_window_set_options(window, nullptr, forever));
  EXPECT_EQ(mine[0], 7U);
  EXPECT_CODE(ORIEL_NO_EPOCH, put(next, 0, 8));
}

TEST_P(Epochs, AnExposureLastsUntilItsOriginCompletes) {
  open(1);
  for (Word round = 1; round <= 2; ++round) {
    EXPECT_OK(oriel_post(window, &previous, 1, ORIEL_NO_STORE));
    EXPECT_OK(oriel_start(window, &next, 1, 0));
    EXPECT_OK(put(next, 0, round));
    EXPECT_CODE(ORIEL_WOULD_BLOCK, oriel_test_exposure(window, 0));
    barrier();
    EXPECT_OK(oriel_complete(window, forever));
    EXPECT_OK((round == 1 ? oriel_wait_exposure : oriel_test_exposure)(window, forever));
    EXPECT_EQ(mine[0], round);
  }
}

TEST_P(Epochs, PostAndStartTakeAnEmptyList) {
  open(1);
  EXPECT_OK(oriel_post(window, nullptr, 0, 0));
  EXPECT_OK(oriel_start(window, nullptr, 0, 0));
  EXPECT_CODE(ORIEL_NO_EPOCH, put(next, 0, 1));
  EXPECT_OK(oriel_complete(window, forever));
  EXPECT_OK(oriel_test_exposure(window, 0));
}

TEST_P(Epochs, ThreadsShareOneEpoch) {
  constexpr int threads = 4;
  constexpr Word rounds = 100;
  open(1 + threads);
  Words tickets(threads * rounds);
  EXPECT_OK(oriel_lock_all(window, ORIEL_ON_FIRST_USE, 0, forever));
  in_threads(threads, [&](int thread) {
    for (Word round = 0; round < rounds; ++round) {
      tickets[thread * rounds + round] = fetch_add(next, 0);
      EXPECT_OK(put(next, 1 + thread, round + 1));
      EXPECT_OK(oriel_flush(window, thread % 2 == 0 ? next : ORIEL_EVERY_RANK, forever));
    }
  });
  EXPECT_OK(oriel_unlock_all(window, forever));
  Words each_once(tickets.size());
  std::iota(each_once.begin(), each_once.end(), 0);
  std::ranges::sort(tickets);
  EXPECT_EQ(tickets, each_once);
  EXPECT_EQ(contents(), (Words{threads * rounds, rounds, rounds, rounds, rounds}));
}

TEST_P(Epochs, ThreadsLockDifferentRanksAtOnce) {
  constexpr Word rounds = 30;
  open(1);
  in_threads(ranks, [&](int rank) {
    for (Word round = 0; round < rounds; ++round) increment_under_lock(rank);
  });
  EXPECT_EQ(contents(), Words{rounds * ranks});
}

}  // namespace
}  // namespace oriel::test
