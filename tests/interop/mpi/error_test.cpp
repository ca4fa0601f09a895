// Erroneous calls: each reaches the handler once with its class, and changes nothing.
#include <array>
#include <utility>

#include "harness.hpp"

/// The call returns the class too.
#define EXPECT_CLASS(expected, call)                                   \
  do {                                                                 \
    EXPECT_EQ(class_of(call), expected);                               \
    EXPECT_EQ(std::exchange(handled, {}), std::vector<int>{expected}); \
  } while (false)

namespace oriel::test {
namespace {

std::vector<int> handled;

int class_of(int code) {
  MPI_Error_class(code, &code);
  return code;
}

template <class Handle>
void note_error(Handle* /*object*/, int* code, ...) {
  handled.push_back(class_of(*code));
}

class Errors : public Job {
 protected:
  Errors() {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Win_create_errhandler(note_error<MPI_Win>, &handler);
    MPI_Win_set_errhandler(window, handler);
    MPI_Win_set_errhandler(dynamic, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_create_errhandler(note_error<MPI_Comm>, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
  }
  ~Errors() override {
    EXPECT_EQ(window.settled(), std::vector<Word>(2));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  }

  int put(int count, MPI_Datatype type, int rank, MPI_Aint at, int its_count = 1) {
    return MPI_Put(ones.data(), count, type, rank, at, its_count, type, window);
  }
  int accumulate(MPI_Datatype type, MPI_Datatype its_type, MPI_Op operation) {
    return MPI_Accumulate(ones.data(), 1, type, next, 0, 1, its_type, operation, window);
  }

  const Words window{MPI_WIN_FLAVOR_ALLOCATE, 2};
  const Words dynamic{MPI_WIN_FLAVOR_DYNAMIC, 2};
  std::array<Word, 4> ones{1, 1, 1, 1};
};

TEST_F(Errors, InAnOperationsArguments) {
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Op own = MPI_OP_NULL;
  MPI_Type_contiguous(2, MPI_INT, &uncommitted);
  MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &own);
  MPI_Win_lock_all(0, window);
  EXPECT_CLASS(MPI_ERR_RANK, put(1, MPI_INT, ranks, 0));
  EXPECT_CLASS(MPI_ERR_COUNT, put(-1, MPI_INT, next, 0));
  EXPECT_CLASS(MPI_ERR_TYPE, put(1, MPI_DATATYPE_NULL, next, 0));
  EXPECT_CLASS(MPI_ERR_TYPE, put(1, uncommitted, next, 0));
  EXPECT_CLASS(MPI_ERR_DISP, put(1, MPI_INT, next, -1));
  EXPECT_CLASS(MPI_ERR_RMA_RANGE, put(1, MPI_INT, next, 2));
  EXPECT_CLASS(MPI_ERR_RMA_RANGE, put(3, MPI_INT64_T, next, 0, 3));
  EXPECT_CLASS(MPI_ERR_RMA_RANGE, put(1, MPI_INT, next, MPI_Aint{1} << 62));
  EXPECT_CLASS(MPI_ERR_TRUNCATE, put(2, MPI_INT, next, 0));
  EXPECT_CLASS(MPI_ERR_BUFFER, MPI_Put(nullptr, 1, MPI_INT, next, 0, 1, MPI_INT, window));
  EXPECT_CLASS(MPI_ERR_OP, accumulate(MPI_INT, MPI_INT, own));
  EXPECT_CLASS(MPI_ERR_OP, accumulate(MPI_INT, MPI_INT, MPI_NO_OP));
  EXPECT_CLASS(MPI_ERR_OP, accumulate(MPI_DOUBLE, MPI_DOUBLE, MPI_BXOR));
  EXPECT_CLASS(MPI_ERR_TYPE, accumulate(MPI_INT, MPI_FLOAT, MPI_SUM));
  EXPECT_CLASS(MPI_ERR_TYPE,
               MPI_Compare_and_swap(ones.data(), &ones[1], &ones[2], MPI_DOUBLE, next, 0, window));
  EXPECT_CLASS(MPI_ERR_WIN, MPI_Win_flush(0, MPI_WIN_NULL));
  MPI_Win_unlock_all(window);
  MPI_Op_free(&own);
  MPI_Type_free(&uncommitted);
}

TEST_F(Errors, InTheOrderOfEpochs) {
  MPI_Win handle = window;
  MPI_Request request = MPI_REQUEST_NULL;
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, put(1, MPI_INT, next, 0));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_unlock(next, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_unlock_all(window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_flush(next, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_complete(window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_wait(window));
  EXPECT_CLASS(MPI_ERR_LOCKTYPE, MPI_Win_lock(12345, next, 0, window));
  EXPECT_CLASS(MPI_ERR_RANK, MPI_Win_lock(MPI_LOCK_SHARED, ranks, 0, window));
  EXPECT_CLASS(MPI_ERR_ASSERT, MPI_Win_lock_all(MPI_MODE_NOPUT, window));
  EXPECT_CLASS(MPI_ERR_GROUP, MPI_Win_start(MPI_GROUP_NULL, 0, window));
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, put(1, MPI_INT, me, 0));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_fence(0, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_free(&handle));
  MPI_Win_unlock(next, window);
  MPI_Win_fence(0, window);
  EXPECT_CLASS(MPI_ERR_RMA_SYNC,
               MPI_Rput(ones.data(), 1, MPI_INT, next, 0, 1, MPI_INT, window, &request));
}

TEST_F(Errors, InRegionsAndFlavours) {
  MPI_Aint size = 0;
  int unit = 0;
  void* base = nullptr;
  EXPECT_CLASS(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(window, ones.data(), 8));
  EXPECT_CLASS(MPI_ERR_RMA_FLAVOR, MPI_Win_shared_query(dynamic, 0, &size, &unit, &base));
  EXPECT_CLASS(MPI_ERR_RMA_ATTACH, MPI_Win_attach(dynamic, &dynamic.local[1], 8));
  EXPECT_CLASS(MPI_ERR_BASE, MPI_Win_detach(dynamic, ones.data()));
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, dynamic);
  dynamic.put(ones[0], next, 2);
  EXPECT_CLASS(MPI_ERR_RMA_RANGE, MPI_Win_flush(next, dynamic));
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Rget(ones.data(), 1, MPI_INT, next, dynamic.at(next, 2), 1, MPI_INT, dynamic, &request);
  EXPECT_EQ(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
  EXPECT_CLASS(MPI_ERR_RMA_RANGE, MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT_EQ(MPI_Win_unlock(next, dynamic), MPI_SUCCESS);
}

TEST_F(Errors, OfARequestGoToItsWindowThoughTheWorldsAreFatal) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Request request = MPI_REQUEST_NULL;
  const auto read_outside = [&] {
    MPI_Rget(ones.data(), 1, MPI_INT, next, dynamic.at(next, 2), 1, MPI_INT, dynamic, &request);
  };
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, dynamic);
  read_outside();
  EXPECT_CLASS(MPI_ERR_RMA_RANGE, MPI_Wait(&request, MPI_STATUS_IGNORE));
  read_outside();
  MPI_Status status;
  EXPECT_EQ(class_of(MPI_Waitall(1, &request, &status)), MPI_ERR_IN_STATUS);
  EXPECT_NE(status.MPI_ERROR, MPI_SUCCESS);
  EXPECT_EQ(std::exchange(handled, {}), std::vector<int>{MPI_ERR_RMA_RANGE});
  EXPECT_EQ(MPI_Win_unlock(next, dynamic), MPI_SUCCESS);
}

TEST_F(Errors, OfOneRankFailTheMakingOnAll) {
  MPI_Win made = MPI_WIN_NULL;
  MPI_Info info = MPI_INFO_NULL;
  void* base = nullptr;
  const auto allocate = [&](MPI_Aint size, int unit) {
    return MPI_Win_allocate(me == 1 ? size : 8, me == 1 ? unit : 1, info, MPI_COMM_WORLD, &base,
                            &made);
  };
  EXPECT_CLASS(MPI_ERR_SIZE, allocate(-1, 1));
  EXPECT_CLASS(MPI_ERR_DISP, allocate(8, 0));
  EXPECT_CLASS(MPI_ERR_NO_MEM, allocate(MPI_Aint{1} << 60, 1));
  MPI_Info_create(&info);
  if (me == 1) MPI_Info_set(info, "oriel_no_locks", "perhaps");
  EXPECT_CLASS(MPI_ERR_INFO_VALUE, allocate(8, 1));
  MPI_Info_free(&info);
  MPI_Info_create(&info);
  if (me == 1) MPI_Info_set(info, "mpi_minimum_memory_alignment", "48");
  EXPECT_CLASS(MPI_ERR_INFO_VALUE, allocate(8, 1));
  MPI_Info_free(&info);
  EXPECT_EQ(made, MPI_WIN_NULL);
}

}  // namespace
}  // namespace oriel::test
