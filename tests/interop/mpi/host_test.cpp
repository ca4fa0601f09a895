// The host's own calls, which the layer must leave as they are.
#include <array>

#include "harness.hpp"

namespace oriel::test {
namespace {

class Host : public Job {
 protected:
  Host() { MPI_Comm_dup(MPI_COMM_WORLD, &own); }
  ~Host() override { MPI_Comm_free(&own); }

  const Words window{MPI_WIN_FLAVOR_ALLOCATE, 1};
  MPI_Comm own = MPI_COMM_NULL;
};

TEST_F(Host, ACollectiveMayOverlapTheCopyingOfItsCommunicator) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  int sum = 1;
  MPI_Comm_idup(own, &copy, &request);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, own);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(sum, ranks);
  MPI_Comm_free(&copy);
}

TEST_F(Host, NeighboursThatRepeatKeepTheHostsOrder) {
  const int is_periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(own, 1, &ranks, &is_periodic, 0, &ring);
  const std::array mine{10 * me, 10 * me + 1};
  std::array<int, 2> received{};
  std::array<int, 2> expected{};
  MPI_Neighbor_alltoall(mine.data(), 1, MPI_INT, received.data(), 1, MPI_INT, ring);
  PMPI_Neighbor_alltoall(mine.data(), 1, MPI_INT, expected.data(), 1, MPI_INT, ring);
  EXPECT_EQ(received, expected);
  MPI_Comm_free(&ring);
}

TEST_F(Host, AFailedReceiveGoesToItsOwnCommunicatorsHandler) {
  const std::array words{1, 2};
  int room = 0;
  MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
  int code = MPI_Sendrecv(words.data(), 2, MPI_INT, next, 0, &room, 1, MPI_INT, previous, 0, own,
                          MPI_STATUS_IGNORE);
  MPI_Error_class(code, &code);
  EXPECT_EQ(code, MPI_ERR_TRUNCATE);
}

TEST_F(Host, ACollectiveMatchesOneThatPassedTheLayerBy) {
  int sum = 1;
  (me == 0 ? PMPI_Allreduce : MPI_Allreduce)(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, own);
  (me == 0 ? PMPI_Barrier : MPI_Barrier)(own);
  EXPECT_EQ(sum, ranks);
}

// Open MPI's tests, unlike its waits, lose this error.
TEST_F(Host, AWaitReportsATruncatedPersistentReceive) {
  const std::array words{1, 2};
  int room = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Recv_init(&room, 1, MPI_INT, previous, 0, own, &request);
  MPI_Start(&request);
  MPI_Barrier(own);
  MPI_Send(words.data(), 2, MPI_INT, next, 0, own);
  int code = MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Error_class(code, &code);
  EXPECT_EQ(code, MPI_ERR_TRUNCATE);
  if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

}  // namespace
}  // namespace oriel::test
