// Request-based calls, mixed with the host's requests in each kind of wait.
#include <algorithm>
#include <array>
#include <functional>

#include "harness.hpp"

namespace oriel::test {
namespace {

using Requests = WindowJob;
using Six = std::array<MPI_Request, 6>;

/// Each ends some of the requests, or none.
const std::vector<std::function<void(Six&)>> waits = {
    [](Six& all) {
      for (MPI_Request& one : all) MPI_Wait(&one, MPI_STATUS_IGNORE);
    },
    [](Six& all) { MPI_Waitall(6, all.data(), MPI_STATUSES_IGNORE); },
    [index = 0](Six& all) mutable { MPI_Waitany(6, all.data(), &index, MPI_STATUS_IGNORE); },
    [count = 0, indices = std::array<int, 6>()](Six& all) mutable {
      MPI_Waitsome(6, all.data(), &count, indices.data(), MPI_STATUSES_IGNORE);
    },
    [is_over = 0](Six& all) mutable {
      for (MPI_Request& one : all) MPI_Test(&one, &is_over, MPI_STATUS_IGNORE);
    },
    [is_over = 0](Six& all) mutable { MPI_Testall(6, all.data(), &is_over, MPI_STATUSES_IGNORE); },
    [index = 0, is_over = 0](Six& all) mutable {
      MPI_Testany(6, all.data(), &index, &is_over, MPI_STATUS_IGNORE);
    },
    [count = 0, indices = std::array<int, 6>()](Six& all) mutable {
      MPI_Testsome(6, all.data(), &count, indices.data(), MPI_STATUSES_IGNORE);
    },
#if MPI_VERSION * 100 + MPI_SUBVERSION >= 401
    [is_over = 0](Six& all) mutable {
      MPI_Request_get_status_all(6, all.data(), &is_over, MPI_STATUSES_IGNORE);
      if (is_over != 0) MPI_Waitall(6, all.data(), MPI_STATUSES_IGNORE);
    },
    [index = 0, is_over = 0](Six& all) mutable {
      MPI_Request_get_status_any(6, all.data(), &index, &is_over, MPI_STATUS_IGNORE);
      if (is_over != 0) MPI_Wait(&all[index], MPI_STATUS_IGNORE);
    },
    [count = 0, indices = std::array<int, 6>()](Six& all) mutable {
      MPI_Request_get_status_some(6, all.data(), &count, indices.data(), MPI_STATUSES_IGNORE);
      if (count != 0) MPI_Wait(&all[indices[0]], MPI_STATUS_IGNORE);
    },
#endif
    [is_over = 0](Six& all) mutable {
      for (MPI_Request& one : all) {
        MPI_Request_get_status(one, &is_over, MPI_STATUS_IGNORE);
        if (is_over != 0) MPI_Wait(&one, MPI_STATUS_IGNORE);
      }
    }};

TEST_P(Requests, EveryWaitAndTestEndsThemAmongTheHosts) {
  const Words window(GetParam(), 4);
  window.local[0] = 40 + me;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, window);
  Word round = 0;
  for (const auto& wait : waits) {
    const Word one = 1;
    Word read = 0;
    Word before = -1;
    Word received = -1;
    MPI_Datatype word = MPI_INT64_T;
    Six all{};
    MPI_Irecv(&received, 1, word, previous, 0, MPI_COMM_WORLD, all.data());
    MPI_Rget(&read, 1, word, next, window.at(next, 0), 1, word, window, &all[1]);
    MPI_Rput(&one, 1, word, next, window.at(next, 1), 1, word, window, &all[2]);
    MPI_Issend(&round, 1, word, next, 0, MPI_COMM_WORLD, &all[3]);
    MPI_Raccumulate(&one, 1, word, next, window.at(next, 2), 1, word, MPI_SUM, window, &all[4]);
    MPI_Rget_accumulate(&one, 1, word, &before, 1, word, next, window.at(next, 3), 1, word, MPI_SUM,
                        window, &all[5]);
    EXPECT_EQ(std::ranges::count(all, MPI_REQUEST_NULL), 0);
    while (std::ranges::count(all, MPI_REQUEST_NULL) != 6) wait(all);
    EXPECT_EQ(read, 40 + next);
    EXPECT_EQ(before, round);
    EXPECT_EQ(received, round++);
  }
  MPI_Win_unlock_all(window);
  EXPECT_EQ(window.settled(), (std::vector<Word>{40 + me, 1, round, round}));
}

TEST_P(Requests, MayBeWaitedForAfterTheirWindowIsFreed) {
  std::vector<Word> values(5000, -1);
  std::vector<MPI_Request> requests(values.size());
  {
    const Words window(GetParam(), 1);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
    for (std::size_t index = 0; index < values.size(); ++index) {
      MPI_Rget(&values[index], 1, MPI_INT64_T, next, window.at(next), 1, MPI_INT64_T, window,
               &requests[index]);
    }
    MPI_Win_unlock(next, window);
    EXPECT_EQ(values, std::vector<Word>(values.size()));
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  EXPECT_EQ(std::ranges::count(requests, MPI_REQUEST_NULL), std::ssize(requests));
}

FOR_EVERY_FLAVOUR(Requests);

}  // namespace
}  // namespace oriel::test
