// Each kind of epoch, alone and with threads.
#include <array>
#include <thread>

#include "harness.hpp"

namespace oriel::test {
namespace {

using Epochs = WindowJob;

void increment_under_lock(const Words& window, int rank) {
  Word value = -1;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
  window.get(value, rank);
  MPI_Win_flush_local(rank, window);
  window.put(++value, rank);
  MPI_Win_unlock(rank, window);
}

template <class Action>
void in_two_threads(Action action) {
  const std::array threads{std::jthread(action, 0), std::jthread(action, 1)};
}

TEST_P(Epochs, FencesTakeEveryAssertion) {
  const Words window(GetParam(), 1);
  for (Word round = 1; round <= 10; ++round) {
    Word seen = 0;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    window.put(round, next);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT, window);
    window.get(seen, previous);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    EXPECT_EQ(seen, round);
  }
}

TEST_P(Epochs, AnAccessWaitsForItsPost) {
  const Words window(GetParam(), 2);
  MPI_Group origin = group_of(previous);
  MPI_Group target = group_of(next);
  for (Word round = 1; round <= 10; ++round) {
    Word seen = 0;
    window.local[1] = round;
    MPI_Win_post(origin, 0, window);
    MPI_Win_start(target, 0, window);
    window.put(round, next);
    window.get(seen, next, 1);
    MPI_Win_complete(window);
    if (round % 2 == 0) MPI_Win_wait(window);
    for (int is_over = round % 2 == 0 ? 1 : 0; is_over == 0;) MPI_Win_test(window, &is_over);
    EXPECT_EQ(seen, round);
    EXPECT_EQ(window.local[0], round);
  }
  MPI_Group_free(&origin);
  MPI_Group_free(&target);
}

TEST_P(Epochs, AnEmptyGroupAndNoProcessAreAccepted) {
  const Words window(GetParam(), 1);
  const Word one = 1;
  MPI_Win_post(MPI_GROUP_EMPTY, 0, window);
  MPI_Win_start(MPI_GROUP_EMPTY, 0, window);
  MPI_Put(&one, 1, MPI_INT64_T, MPI_PROC_NULL, 0, 1, MPI_INT64_T, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  MPI_Win_lock(MPI_LOCK_SHARED, MPI_PROC_NULL, 0, window);
  MPI_Win_flush(MPI_PROC_NULL, window);
  MPI_Win_unlock(MPI_PROC_NULL, window);
  EXPECT_EQ(window.settled()[0], 0);
}

TEST_P(Epochs, AnExclusiveLockExcludes) {
  const Words window(GetParam(), 1);
  for (int round = 0; round < 20; ++round) increment_under_lock(window, round % ranks);
  EXPECT_EQ(window.settled()[0], ranks * ((20 + ranks - 1 - me) / ranks));
}

TEST_P(Epochs, EveryFlushCompletesItsOperations) {
  const Words window(GetParam(), 3);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
  Word value = 1;
  window.put(value, next, 0);
  MPI_Win_flush_local_all(window);
  window.put(++value, next, 1);
  MPI_Win_flush(next, window);
  window.put(++value, next, 2);
  MPI_Win_flush_all(window);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(window);
  EXPECT_EQ(window.settled(), (std::vector<Word>{1, 2, 3}));
  MPI_Win_unlock_all(window);
}

TEST_P(Epochs, ThreadsShareOneEpoch) {
  const Words window(GetParam(), 1);
  MPI_Win_lock_all(0, window);
  in_two_threads([&](int) {
    for (int round = 0; round < 50; ++round) window.fetch(MPI_SUM, 1, next);
  });
  MPI_Win_unlock_all(window);
  EXPECT_EQ(window.settled()[0], 100);
}

TEST_P(Epochs, ThreadsMakeAndUseWindowsOfTheirOwn) {
  std::array<MPI_Comm, 2> copies{};
  for (MPI_Comm& copy : copies) MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  in_two_threads([&](int thread) {
    for (int round = 0; round < 3; ++round) {
      const Words window(GetParam(), 1, copies[thread]);
      increment_under_lock(window, 0);
      EXPECT_EQ(window.settled()[0], me == 0 ? ranks : 0);
    }
  });
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

FOR_EVERY_FLAVOUR(Epochs);

}  // namespace
}  // namespace oriel::test
