#include "harness.hpp"

#include <algorithm>

namespace oriel::test {

int rank_in(MPI_Comm communicator) {
  int rank = 0;
  MPI_Comm_rank(communicator, &rank);
  return rank;
}

int size_of(MPI_Comm communicator) {
  int size = 0;
  MPI_Comm_size(communicator, &size);
  return size;
}

MPI_Group group_of(int rank) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group one = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &rank, &one);
  MPI_Group_free(&world);
  return one;
}

Words::Words(int flavour, std::size_t count, MPI_Comm communicator, MPI_Info info)
    : communicator_(communicator), own_(count) {
  constexpr int unit = sizeof(Word);
  const auto size = static_cast<MPI_Aint>(count * unit);
  Word* base = own_.data();
  if (flavour == MPI_WIN_FLAVOR_CREATE) {
    MPI_Win_create(base, size, unit, info, communicator, &handle_);
  } else if (flavour == MPI_WIN_FLAVOR_ALLOCATE) {
    MPI_Win_allocate(size, unit, info, communicator, &base, &handle_);
  } else if (flavour == MPI_WIN_FLAVOR_SHARED) {
    MPI_Win_allocate_shared(size, unit, info, communicator, &base, &handle_);
  } else {
    MPI_Aint address = 0;
    MPI_Win_create_dynamic(info, communicator, &handle_);
    MPI_Win_attach(handle_, base, size);
    MPI_Get_address(base, &address);
    addresses_.resize(size_of(communicator));
    MPI_Allgather(&address, 1, MPI_AINT, addresses_.data(), 1, MPI_AINT, communicator);
  }
  local = {base, count};
  std::ranges::fill(local, 0);
  MPI_Barrier(communicator);
}

Words::~Words() {
  EXPECT_EQ(MPI_Win_free(&handle_), MPI_SUCCESS);
  EXPECT_EQ(handle_, MPI_WIN_NULL);
}

MPI_Aint Words::at(int rank, std::size_t index) const {
  return static_cast<MPI_Aint>(addresses_.empty() ? index
                                                  : addresses_[rank] + index * sizeof(Word));
}

std::vector<Word> Words::settled() const {
  MPI_Barrier(communicator_);
  std::vector<Word> copy(local.begin(), local.end());
  MPI_Barrier(communicator_);
  return copy;
}

void Words::put(const Word& value, int rank, std::size_t index) const {
  MPI_Put(&value, 1, MPI_INT64_T, rank, at(rank, index), 1, MPI_INT64_T, handle_);
}

void Words::get(Word& value, int rank, std::size_t index) const {
  MPI_Get(&value, 1, MPI_INT64_T, rank, at(rank, index), 1, MPI_INT64_T, handle_);
}

Word Words::fetch(MPI_Op operation, Word operand, int rank, std::size_t index) const {
  Word before = -1;
  MPI_Fetch_and_op(&operand, &before, MPI_INT64_T, rank, at(rank, index), operation, handle_);
  MPI_Win_flush(rank, handle_);
  return before;
}

}  // namespace oriel::test

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  ::testing::InitGoogleTest(&argc, argv);
  auto& listeners = ::testing::UnitTest::GetInstance()->listeners();
  class FailuresOnly : public ::testing::EmptyTestEventListener {
    void OnTestPartResult(const ::testing::TestPartResult& result) override {
      if (result.failed()) std::cerr << result << std::endl;
    }
  };
  if (oriel::test::rank_in(MPI_COMM_WORLD) != 0) {
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new FailuresOnly);
  }
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
