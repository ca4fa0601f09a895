// A program that uses both MPICH and nodes of its own. Each test runs in a job of its own.
#include <mpi.h>

#include <cstdlib>

#include "../harness.hpp"

namespace oriel::test {
namespace {

void expect_same_job(Node& node) {
  int rank = -1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  EXPECT_EQ(node.world().rank(), rank);
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_GT(sum, 0);
  EXPECT_EQ(node.world().allreduce(rank, Reduction::sum), sum);
}

TEST(BesideMpich, NodesMayFollowMpiInitAndOutlastMpiFinalize) {
  MPI_Init(nullptr, nullptr);
  Node().world().barrier();
  Node node;
  expect_same_job(node);
  MPI_Finalize();
  exercise(node.world());
  EXPECT_ERROR_NAMING(bad_option, "MPI_Finalize", Node());
}

TEST(BesideMpich, NodesMayComeBeforeAndAfterMpiInit) {
  Node before;
  MPI_Init(nullptr, nullptr);
  Node after;
  expect_same_job(before);
  expect_same_job(after);
  MPI_Finalize();
}

TEST(BesideMpich, MpiStartsAfterANodeThatFailed) {
  const bool is_at_fault = environment_number("MPI_LOCALRANKID", -1) == 1;
  EXPECT_ERROR(wire_unavailable, Node({.progress = is_at_fault ? "dataplane:/no/such" : "caller"}));
  MPI_Init(nullptr, nullptr);
  EXPECT_EQ(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
  MPI_Finalize();
  EXPECT_ERROR_NAMING(bad_option, "MPI_Finalize", Node());
}

TEST(BesideMpich, ASessionThatOpensOnlyOnceIsLeftForMpiToOpen) {
  unsetenv("MPI_LOCALNRANKS");  // so that the launcher passes for Slurm
  setenv("PMI_JOBID", "1.0", 1);
  EXPECT_ERROR_NAMING(bad_option, "call MPI_Init before", Node());
  MPI_Init(nullptr, nullptr);
  Node node;
  expect_same_job(node);
  MPI_Finalize();
}

}  // namespace
}  // namespace oriel::test
