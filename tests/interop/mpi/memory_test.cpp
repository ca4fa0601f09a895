// Where memory lies: the hints for a window's, what can be asked about it, and `MPI_Alloc_mem`.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>

#include "harness.hpp"

namespace oriel::test {
namespace {

class Memory : public Job {
 protected:
  Memory() { MPI_Info_create(&info); }
  ~Memory() override { MPI_Info_free(&info); }

  void ask_for_alignment(std::uintptr_t alignment) {
    MPI_Info_set(info, "mpi_minimum_memory_alignment", std::to_string(alignment).c_str());
  }

  /// Each rank's part of two words takes operations at both ends, and nowhere else.
  void expect_exact_part(const Words& window) const {
    const Word value = 7 + me;
    const Word zero = 0;
    Word before = -1;
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, window);
    window.put(value, next, 0);
    MPI_Compare_and_swap(&value, &zero, &before, MPI_INT64_T, next, 1, window);
    EXPECT_EQ(MPI_Put(&value, 1, MPI_INT64_T, next, 2, 1, MPI_INT64_T, window), MPI_ERR_RMA_RANGE);
    EXPECT_EQ(MPI_Compare_and_swap(&value, &zero, &before, MPI_INT64_T, next, 2, window),
              MPI_ERR_RMA_RANGE);
    MPI_Win_unlock_all(window);
    EXPECT_EQ(window.settled(), std::vector<Word>(2, 7 + previous));
  }

  MPI_Info info = MPI_INFO_NULL;
  const std::uintptr_t page = ::getpagesize();
};

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

std::span<Word> query(MPI_Win window, int rank) {
  MPI_Aint size = -1;
  int unit = 0;
  Word* base = nullptr;
  EXPECT_EQ(MPI_Win_shared_query(window, rank, &size, &unit, &base), MPI_SUCCESS);
  return {base, size / sizeof(Word)};
}

void* library_of_host() {
  Dl_info found{};
  ::dladdr(::dlsym(RTLD_DEFAULT, "PMPI_Send"), &found);
  return ::dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

TEST_F(Memory, NoncontiguousPartsHavePagesOfTheirOwn) {
  MPI_Info_set(info, "alloc_shared_noncontig", "true");
  const Words window(MPI_WIN_FLAVOR_SHARED, 2, MPI_COMM_WORLD, info);
  for (int rank = 0; rank < ranks; ++rank)
    EXPECT_EQ(address_of(query(window, rank).data()) % page, 0U);
  EXPECT_EQ(query(window, me).data(), window.local.data());
  expect_exact_part(window);
  EXPECT_EQ(query(window, next)[1], 7 + me);
}

TEST_F(Memory, EachRankGetsTheAlignmentThatItAsksFor) {
  MPI_Info_set(info, "alloc_shared_noncontig", "true");
  for (const int flavour : {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED}) {
    for (const std::uintptr_t alignment : {64 << me, 1 << (21 - 3 * me)}) {
      ask_for_alignment(alignment);
      const Words window(flavour, 2, MPI_COMM_WORLD, info);
      EXPECT_EQ(address_of(window.local.data()) % alignment, 0U);
      expect_exact_part(window);
    }
  }
}

TEST_F(Memory, ContiguousPartsFollowAnAlignedFirst) {
  for (const std::uintptr_t alignment : {256, 1 << 21}) {
    ask_for_alignment(alignment);
    const Words window(MPI_WIN_FLAVOR_SHARED, 2, MPI_COMM_WORLD, info);
    if (me == 0) {
      EXPECT_EQ(address_of(window.local.data()) % alignment, 0U);
    }
    EXPECT_EQ(window.local.data(), query(window, 0).data() + 2 * me);
    expect_exact_part(window);
    EXPECT_EQ(query(window, next)[1], 7 + me);
  }
}

TEST_F(Memory, AWindowThatIsNotSharedShowsOnlyTheOwnPart) {
  for (const int flavour : {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE}) {
    const Words window(flavour, 3);
    EXPECT_EQ(query(window, me).data(), window.local.data());
    EXPECT_EQ(query(window, me).size(), 3U);
    EXPECT_EQ(query(window, MPI_PROC_NULL).data(), window.local.data());
    EXPECT_TRUE(query(window, next).empty());
  }
}

TEST_F(Memory, ABlockIsAlignedAsAsked) {
  for (const char* for_dataplane : {"off", "on"}) {
    for (const std::uintptr_t alignment : {2, 512, 1 << 21}) {
      char* block = nullptr;
      MPI_Info_set(info, "oriel_dataplane_memory", for_dataplane);
      ask_for_alignment(alignment);
      ASSERT_EQ(MPI_Alloc_mem(100, info, &block), MPI_SUCCESS);
      EXPECT_EQ(address_of(block) % alignment, 0U);
      block[99] = 1;
      EXPECT_EQ(MPI_Free_mem(block), MPI_SUCCESS);
    }
  }
}

TEST_F(Memory, ALargeBlockIsTheHostsAndSoPrivate) {
  char* block = nullptr;
  ASSERT_EQ(MPI_Alloc_mem(1 << 18, MPI_INFO_NULL, &block), MPI_SUCCESS);
  volatile char& byte = *block;
  byte = 1;
  const pid_t child = ::fork();
  if (child == 0) {
    byte = 2;
    ::_exit(0);
  }
  EXPECT_EQ(::waitpid(child, nullptr, 0), child);
  EXPECT_EQ(+byte, 1);
  // The host's own call would crash on a block of Oriel's.
  const auto free_in_host =
      reinterpret_cast<int (*)(void*)>(::dlsym(library_of_host(), "PMPI_Free_mem"));
  EXPECT_EQ(free_in_host(block), MPI_SUCCESS);
}

}  // namespace
}  // namespace oriel::test
