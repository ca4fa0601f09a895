// How many nodes a process has.
#include <array>
#include <cstdlib>
#include <thread>

#include "harness.hpp"

extern "C" int count_nodes();

namespace oriel::test {
namespace {

using Nodes = Job;

/// Each of several threads makes a window on the ranks of `communicator`.
void make_windows_at_once(MPI_Comm communicator) {
  std::array<MPI_Comm, 4> copies{};
  for (MPI_Comm& copy : copies) MPI_Comm_dup(communicator, &copy);
  std::vector<std::jthread> threads;
  threads.reserve(copies.size());
  for (MPI_Comm& copy : copies) {
    threads.emplace_back([&copy] {
      { const Words window(MPI_WIN_FLAVOR_CREATE, 1, copy); }
      MPI_Comm_free(&copy);
    });
  }
}

// It is the job's first test, so no window has been made before. With `NODES_ON_DEMAND` the
// launcher cannot say who has the layer, and each window that no node covers makes one.
TEST_F(Nodes, AreSharedByAllWindowsThatTheyCover) {
  const bool is_on_demand = std::getenv("NODES_ON_DEMAND") != nullptr;
  EXPECT_EQ(count_nodes(), is_on_demand ? 0 : 1);
  const Words alone(MPI_WIN_FLAVOR_CREATE, 1, MPI_COMM_SELF);
  EXPECT_EQ(count_nodes(), 1);
  const Words together(MPI_WIN_FLAVOR_CREATE, 1);
  for (const int colours : {1, 2, ranks}) {
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, me % colours, -me, &part);
    const Words window(MPI_WIN_FLAVOR_ALLOCATE, 1, part);
    EXPECT_EQ(count_nodes(), is_on_demand ? 2 : 1);
    MPI_Comm_free(&part);
  }
}

// It needs a job of its own, with `NODES_ON_DEMAND`. Each thread may then make a node. Ranks that
// disagreed on their order would make yet more, and wait for each other in `MPI_Finalize`.
TEST_F(Nodes, MadeAtOnceHaveOneOrderOnAllRanks) {
  make_windows_at_once(MPI_COMM_WORLD);
  const int made = count_nodes();
  const Words window(MPI_WIN_FLAVOR_CREATE, 1);
  EXPECT_EQ(count_nodes(), made);
}

}  // namespace
}  // namespace oriel::test
