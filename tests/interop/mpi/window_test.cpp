// Making windows, and what can be asked of them.
#include <array>
#include <string>

#include "harness.hpp"

namespace oriel::test {
namespace {

using Windows = WindowJob;
using Making = Job;

template <class T>
T* attribute(MPI_Win window, int key) {
  T* value = nullptr;
  int is_there = 0;
  MPI_Win_get_attr(window, key, &value, &is_there);
  EXPECT_TRUE(is_there);
  return value;
}

std::string hint(MPI_Win window, const char* key) {
  MPI_Info info = MPI_INFO_NULL;
  std::array<char, 64> value{};
  int is_there = 0;
  MPI_Win_get_info(window, &info);
  MPI_Info_get(info, key, 63, value.data(), &is_there);
  MPI_Info_free(&info);
  return value.data();
}

void expect_ring(const Words& window, MPI_Comm communicator) {
  const Word rank = rank_in(communicator);
  const int size = size_of(communicator);
  MPI_Win_fence(0, window);
  window.put(rank, static_cast<int>(rank + 1) % size);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.local[0], (rank + size - 1) % size);
}

TEST_P(Windows, HaveThePredefinedAttributes) {
  const Words window(GetParam(), 3);
  const bool is_dynamic = GetParam() == MPI_WIN_FLAVOR_DYNAMIC;
  EXPECT_EQ(attribute<void>(window, MPI_WIN_BASE), is_dynamic ? MPI_BOTTOM : window.local.data());
  EXPECT_EQ(*attribute<MPI_Aint>(window, MPI_WIN_SIZE), is_dynamic ? 0 : 24);
  EXPECT_EQ(*attribute<int>(window, MPI_WIN_DISP_UNIT), is_dynamic ? 1 : 8);
  EXPECT_EQ(*attribute<int>(window, MPI_WIN_CREATE_FLAVOR), GetParam());
  EXPECT_EQ(*attribute<int>(window, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
}

TEST_P(Windows, WorkOnAnyIntracommunicator) {
  for (const int colours : {1, 2, ranks}) {
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, me % colours, -me, &part);
    {
      const Words window(GetParam(), 1, part);
      expect_ring(window, part);
      MPI_Group its = MPI_GROUP_NULL;
      MPI_Group expected = MPI_GROUP_NULL;
      int likeness = MPI_UNEQUAL;
      MPI_Win_get_group(window, &its);
      MPI_Comm_group(part, &expected);
      MPI_Group_compare(its, expected, &likeness);
      EXPECT_EQ(likeness, MPI_IDENT);
      MPI_Group_free(&its);
      MPI_Group_free(&expected);
    }
    MPI_Comm_free(&part);
  }
}

TEST_P(Windows, MayBeEmptyOnSomeRanks) {
  const Words window(GetParam(), me == 0 ? 1 : 0);
  MPI_Win_lock_all(0, window);
  window.fetch(MPI_SUM, 1, 0);
  MPI_Put(nullptr, 0, MPI_INT, next, 0, 0, MPI_INT, window);
  MPI_Win_unlock_all(window);
  EXPECT_EQ(window.settled(), std::vector<Word>(window.local.size(), ranks));
}

TEST_F(Making, AWindowOutlivesItsCommunicator) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  const Words window(MPI_WIN_FLAVOR_ALLOCATE, 1, copy);
  MPI_Comm_free(&copy);
  expect_ring(window, MPI_COMM_WORLD);
}

TEST_F(Making, EachRankHasItsOwnDisplacementUnit) {
  std::array<char, 32> memory{};
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(memory.data(), memory.size(), me + 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put("x", 1, MPI_CHAR, next, 3, 1, MPI_CHAR, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(memory[3 * (me + 1)], 'x');
  MPI_Win_free(&window);
}

TEST_F(Making, SharedPartsFollowEachOtherAndTakeStores) {
  const Words window(MPI_WIN_FLAVOR_SHARED, me);
  MPI_Aint size = 0;
  int unit = 0;
  Word* first = nullptr;
  MPI_Win_shared_query(window, MPI_PROC_NULL, &size, &unit, &first);
  EXPECT_EQ(size, 8);
  EXPECT_EQ(unit, 8);
  if (me != 0) {
    EXPECT_EQ(window.local.data(), first + me * (me - 1) / 2);
  }
  Word* empty = first;
  MPI_Win_shared_query(window, 0, &size, &unit, &empty);
  EXPECT_EQ(empty, nullptr);
  for (int round = 0; round < 20; ++round) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    ++*first;
    MPI_Win_unlock(1, window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(*first, 20 * ranks);
}

TEST_F(Making, NamesAndAttributesAreKeptUntilTheWindowIsFreed) {
  int deletions = 0;
  int key = MPI_KEYVAL_INVALID;
  const auto count = [](MPI_Win window, int, void* value, void*) {
    *static_cast<int*>(value) += static_cast<int>(*attribute<Word>(window, MPI_WIN_BASE)) + 1;
    return MPI_SUCCESS;
  };
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count, &key, nullptr);
  {
    const Words window(MPI_WIN_FLAVOR_ALLOCATE, 1);
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    int length = -1;
    MPI_Win_get_name(window, name.data(), &length);
    EXPECT_EQ(length, 0);
    MPI_Win_set_name(window, "halo");
    MPI_Win_get_name(window, name.data(), &length);
    EXPECT_STREQ(name.data(), "halo");
    MPI_Win_set_attr(window, key, &deletions);
    EXPECT_EQ(attribute<int>(window, key), &deletions);
    const MPI_Win handle = window;  // NOLINT(misc-misplaced-const)
    EXPECT_EQ(MPI_Win_f2c(MPI_Win_c2f(handle)), handle);
  }
  EXPECT_EQ(deletions, 1);
  MPI_Win_free_keyval(&key);
}

TEST_F(Making, InfoKeysAreReportedAndOrielsOwnTakeEffect) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "accumulate_ordering", "none");
  MPI_Info_set(info, "unheard_of", "true");
  MPI_Info_set(info, "oriel_no_locks", "on");
  const Words window(MPI_WIN_FLAVOR_ALLOCATE, 1, MPI_COMM_WORLD, info);
  EXPECT_EQ(hint(window, "accumulate_ordering"), "none");
  EXPECT_EQ(hint(window, "no_locks"), "false");
  EXPECT_EQ(hint(window, "unheard_of"), "");
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  EXPECT_EQ(MPI_Win_lock_all(0, window), MPI_ERR_RMA_SYNC);

  MPI_Info_set(info, "accumulate_ops", "same_op");
  MPI_Win_set_info(window, info);
  EXPECT_EQ(hint(window, "accumulate_ops"), "same_op");
  MPI_Info_free(&info);
}

TEST_F(Making, AllocatedMemoryOfAnySizeMakesAWindow) {
  for (const MPI_Aint size : {8, 1 << 20}) {
    char* memory = nullptr;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Alloc_mem(size, MPI_INFO_NULL, &memory);
    MPI_Win_create(memory, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put("z", 1, MPI_CHAR, next, size - 1, 1, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    EXPECT_EQ(memory[size - 1], 'z');
    MPI_Win_free(&window);
    EXPECT_EQ(MPI_Free_mem(memory), MPI_SUCCESS);
  }
}

FOR_EVERY_FLAVOUR(Windows);

}  // namespace
}  // namespace oriel::test
