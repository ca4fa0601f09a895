// What the MPI layer's tests share. They are plain MPI programs, and every rank runs them all.
#pragma once

#include <gtest/gtest.h>
#include <mpi.h>

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#define FOR_EVERY_FLAVOUR(Suite)                                                             \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                                          \
                           ::testing::Values(MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, \
                                             MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC))

namespace oriel::test {

using Word = std::int64_t;

int rank_in(MPI_Comm communicator);
int size_of(MPI_Comm communicator);
/// The world's rank alone.
MPI_Group group_of(int rank);

/// Zero-filled words on every rank, in any flavour.
class Words {
 public:
  Words(int flavour, std::size_t count, MPI_Comm communicator = MPI_COMM_WORLD,
        MPI_Info info = MPI_INFO_NULL);
  Words(const Words&) = delete;
  Words& operator=(const Words&) = delete;
  ~Words();

  operator MPI_Win() const { return handle_; }
  /// The displacement of a word.
  [[nodiscard]] MPI_Aint at(int rank, std::size_t index = 0) const;
  /// Waits for all ranks, and copies this one's words.
  [[nodiscard]] std::vector<Word> settled() const;

  void put(const Word& value, int rank, std::size_t index = 0) const;
  void get(Word& value, int rank, std::size_t index = 0) const;
  /// Flushes too.
  Word fetch(MPI_Op operation, Word operand, int rank, std::size_t index = 0) const;

  std::span<Word> local;

 private:
  MPI_Comm communicator_;
  MPI_Win handle_ = MPI_WIN_NULL;
  std::vector<Word> own_;
  std::vector<MPI_Aint> addresses_;  // of a dynamic window's regions
};

class Job : public ::testing::Test {
 protected:
  void TearDown() override { MPI_Barrier(MPI_COMM_WORLD); }

  const int me = rank_in(MPI_COMM_WORLD);
  const int ranks = size_of(MPI_COMM_WORLD);
  const int next = (me + 1) % ranks;
  const int previous = (me + ranks - 1) % ranks;
};

class WindowJob : public Job, public ::testing::WithParamInterface<int> {};

}  // namespace oriel::test
