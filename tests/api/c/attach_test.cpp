// Regions of a dynamic window that overlap, and accesses that miss them.
#include "job.hpp"

namespace oriel::test {
namespace {

/// Words 0 and 1 are attached, and `spare` is not.
class Attaching : public CWindow {
 protected:
  void SetUp() override { open(Kind::dynamic, 2); }
  int attach(std::size_t index, Word* first, std::size_t count) {
    return oriel_window_attach(window, index * sizeof(Word), first, count * sizeof(Word));
  }
  void put(std::size_t index, const Words& words) {
    EXPECT_OK(oriel_put(window, word_at(next, index), from(words), forever));
  }
  /// A put that is skipped, between two that are not.
  void miss_once(Word round) {
    put(0, {round});
    put(50, {99});
    put(1, {round});
  }
  void lock() { EXPECT_OK(oriel_lock(window, next, ORIEL_EXCLUSIVE, 0, forever)); }
  int unlock() { return oriel_unlock(window, next, forever); }

  Words spare = Words(2);
};

TEST_F(Attaching, AnOverlapGivesAlreadyAttachedAndChangesNothing) {
  EXPECT_CODE(ORIEL_ALREADY_ATTACHED, attach(0, spare.data(), 2));
  EXPECT_CODE(ORIEL_ALREADY_ATTACHED, attach(1, spare.data(), 2));  // in its indices
  EXPECT_CODE(ORIEL_ALREADY_ATTACHED, attach(8, &mine[1], 1));      // in its memory
  EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_window_detach(window, 1 * sizeof(Word)));
  EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_window_detach(window, 8 * sizeof(Word)));
  EXPECT_OK(attach(2, spare.data(), 2));  // adjacent
  barrier();
  lock();
  put(0, {1, 2});
  put(2, {3, 4});
  EXPECT_OK(unlock());
  EXPECT_EQ(contents(), (Words{1, 2}));
  EXPECT_EQ(spare, (Words{3, 4}));
}

TEST_F(Attaching, AMissFailsTheNextFlushAndNoLaterOne) {
  lock();
  Word round = 0;
  for (const int rank : {next, ORIEL_EVERY_RANK}) {
    miss_once(++round);
    EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_flush(window, rank, forever));
    EXPECT_EQ(contents(), (Words{round, round}));
    EXPECT_OK(oriel_flush(window, rank, forever));
  }
  EXPECT_OK(unlock());
}

TEST_F(Attaching, AMissAtOneRankDoesNotKeepAFlushFromTheOthers) {
  REQUIRE_RANKS(3);
  Word seen = 9;
  for (const int rank : {next, previous}) {
    EXPECT_OK(oriel_lock(window, rank, ORIEL_SHARED, 0, forever));
  }
  put(50, {99});
  EXPECT_OK(oriel_get_async(window, word_at(previous, 0), into(seen), nullptr, forever));
  EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_flush(window, ORIEL_EVERY_RANK, forever));
  EXPECT_EQ(seen, 0U);
  for (const int rank : {next, previous}) EXPECT_OK(oriel_unlock(window, rank, forever));
}

TEST_F(Attaching, AMissFailsTheSettingOfOptionsOnlyAtItsOrigin) {
  EXPECT_OK(oriel_fence(window, 0, forever));
  if (me == 0) put(50, {99});
  EXPECT_CODE(me == 0 ? ORIEL_NOT_ATTACHED : ORIEL_OK,
              oriel_window_set_options(window, OptionList{"no_locks=on"}, forever));
  EXPECT_CODE(ORIEL_LOCKS_DISABLED, oriel_lock(window, next, ORIEL_SHARED, 0, forever));
}

TEST_F(Attaching, AMissFailsTheUnlockWhichStillUnlocks) {
  lock();
  miss_once(1);
  EXPECT_CODE(ORIEL_NOT_ATTACHED, unlock());
  EXPECT_CODE(ORIEL_NOT_LOCKED, unlock());
  EXPECT_EQ(contents(), (Words{1, 1}));

  EXPECT_OK(oriel_lock_all(window, ORIEL_IN_RANK_ORDER, 0, forever));
  miss_once(2);
  EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_unlock_all(window, forever));
  EXPECT_EQ(contents(), (Words{2, 2}));
  lock();
  EXPECT_OK(unlock());
}

TEST_F(Attaching, AMissFailsTheFenceOnlyAtItsOrigin) {
  EXPECT_OK(oriel_fence(window, 0, forever));
  if (me == 0) put(50, {99});
  put(0, {1});
  EXPECT_CODE(me == 0 ? ORIEL_NOT_ATTACHED : ORIEL_OK, oriel_fence(window, 0, forever));
  put(1, {2});
  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_EQ(contents(), (Words{1, 2}));
}

TEST_F(Attaching, AMissFailsTheCompleteButNotTheTargetsWait) {
  for (Word round = 1; round <= 2; ++round) {
    EXPECT_OK(oriel_post(window, &previous, 1, 0));
    EXPECT_OK(oriel_start(window, &next, 1, 0));
    miss_once(round);
    EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_complete(window, forever));
    EXPECT_OK(oriel_wait_exposure(window, forever));
    EXPECT_EQ(contents(), (Words{round, round}));
  }
}

TEST_F(Attaching, AMissFailsTheFreeWhichStillFrees) {
  EXPECT_OK(oriel_fence(window, 0, forever));
  miss_once(1);
  EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_window_free(&window, forever));
  EXPECT_EQ(window, nullptr);
  EXPECT_EQ(mine[1], 1U);
}

TEST_F(Attaching, AReadThatMissesFailsItselfAndWritesNothing) {
  const oriel_place hole = word_at(next, 50);
  Word seen = 9;
  oriel_request request{};
  lock();
  EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_get(window, hole, into(seen), forever));
  EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_get_accumulate(window, hole, from(Word{1}), into(seen),
                                                       ORIEL_UINT64, ORIEL_SUM, forever));
  EXPECT_OK(oriel_get_async(window, hole, into(seen), &request, forever));
  EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_wait(&request, nullptr, forever));
  EXPECT_OK(oriel_flush(window, next, forever));
  EXPECT_OK(oriel_get_async(window, hole, into(seen), nullptr, forever));
  EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_flush_local(window, next, forever));
  EXPECT_OK(unlock());
  EXPECT_EQ(seen, 9U);
}

TEST_F(Attaching, AnAccessThatRunsPastItsRegionIsSkippedWhole) {
  lock();
  for (const std::size_t count : {2, 20'000}) {
    put(1, Words(count, 99));
    EXPECT_CODE(ORIEL_NOT_ATTACHED, oriel_flush(window, next, forever));
  }
  EXPECT_OK(unlock());
  EXPECT_EQ(contents(), (Words{0, 0}));
}

TEST_F(Attaching, DetachedMemoryIsLeftAlone) {
  EXPECT_OK(oriel_window_detach(window, 0));
  barrier();
  lock();
  put(0, {99});
  EXPECT_CODE(ORIEL_NOT_ATTACHED, unlock());
  EXPECT_EQ(contents(), (Words{0, 0}));
}

}  // namespace
}  // namespace oriel::test
