// Each library's progress while the program waits in the other. A test that lacks it hangs.
#include <atomic>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <thread>

#include "harness.hpp"

namespace oriel::test {
namespace {

using Progress = Job;

// With `ORIEL_PROGRESS=caller,standby=off`, only the wait can answer rank 0.
TEST_F(Progress, AWaitInTheHostServesWindows) {
  const Words window(MPI_WIN_FLAVOR_CREATE, 1);
  MPI_Comm world = MPI_COMM_WORLD;
  int word = 0;
  std::vector<int> words(ranks);
  const auto from_first = [&](const std::function<void()>& receive) {
    return [&, receive] {
      if (me != 0) return receive();
      for (int rank = 1; rank < ranks; ++rank) MPI_Send(&word, 1, MPI_INT, rank, 0, world);
    };
  };
  const auto receive = [&] { MPI_Recv(&word, 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE); };
  const std::vector<std::function<void()>> blocking_calls = {
      [&] { MPI_Barrier(world); },
      [&] { MPI_Bcast(&word, 1, MPI_INT, 0, world); },
      [&] { MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, world); },
      [&] { MPI_Allgather(&word, 1, MPI_INT, words.data(), 1, MPI_INT, world); },
      [&] { MPI_Scan(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, world); },
      [&] {
        MPI_Sendrecv_replace(&word, 1, MPI_INT, next, 0, previous, 0, world, MPI_STATUS_IGNORE);
      },
      [&] {
        MPI_Comm copy = MPI_COMM_NULL;
        MPI_Comm_dup(world, &copy);
        MPI_Comm_free(&copy);
      },
      [&] {
        MPI_Comm part = MPI_COMM_NULL;
        MPI_Comm_split(world, 0, 0, &part);
        MPI_Comm_free(&part);
      },
      [&] {
        if (me != 0) return void(MPI_Ssend(&word, 1, MPI_INT, 0, 0, world));
        for (int rank = 1; rank < ranks; ++rank)
          MPI_Recv(&word, 1, MPI_INT, rank, 0, world, MPI_STATUS_IGNORE);
      },
      from_first(receive),
      from_first([&] {
        MPI_Probe(0, 0, world, MPI_STATUS_IGNORE);
        receive();
      }),
      from_first([&] {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Irecv(&word, 1, MPI_INT, 0, 0, world, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
      })};
  for (Word round = 0; const auto& call : blocking_calls) {
    if (me == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
      EXPECT_EQ(window.fetch(MPI_SUM, 1, 1), round++);
      MPI_Win_unlock(1, window);
    }
    call();
  }
}

// Rank 1's synchronous send ends only once rank 0's host has matched it.
TEST_F(Progress, AWaitInOrielLetsTheHostMove) {
  const Words window(MPI_WIN_FLAVOR_ALLOCATE, 1);
  for (const bool spins : {false, true}) {
    std::vector<int> data(1 << 18, me);
    const int count = static_cast<int>(data.size());
    MPI_Request request = MPI_REQUEST_NULL;
    if (me == 0) MPI_Irecv(data.data(), count, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    if (me == 1) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      MPI_Ssend(data.data(), count, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    if (spins) {
      MPI_Win_lock_all(0, window);
      if (me == 1) window.fetch(MPI_SUM, 1, 0);
      while (me == 0 && window.fetch(MPI_NO_OP, 0, 0) == 0) continue;
      MPI_Win_unlock_all(window);
    } else {
      MPI_Win_fence(0, window);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(data.back(), me == 0 ? 1 : me);
  }
}

TEST_F(Progress, ATargetThatComputesAnswers) {
  const char* mode = std::getenv("ORIEL_PROGRESS");
  if (mode != nullptr && std::string_view(mode).ends_with("standby=off")) GTEST_SKIP();
  const Words window(MPI_WIN_FLAVOR_CREATE, 1);
  if (me == 0) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    EXPECT_EQ(window.fetch(MPI_REPLACE, 1, 1), 0);
    MPI_Win_unlock(1, window);
  }
  while (me == 1 && std::atomic_ref(window.local[0]).load() == 0) continue;
}

}  // namespace
}  // namespace oriel::test
