// Derived datatypes, with a message to oneself as the model.
#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <random>

#include "harness.hpp"

namespace oriel::test {
namespace {

using Datatypes = WindowJob;

/// Makes types of `int`s whose entries never overlap, alike on every rank.
class TypeMaker {
 public:
  static constexpr int constructors = 12;

  explicit TypeMaker(int seed) : random_(seed) {}

  /// Frees `old`, unless it is `MPI_INT`.
  MPI_Datatype wrap(MPI_Datatype old, int constructor) {
    MPI_Aint low = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(old, &low, &extent);
    const int length = 1 + below(2);
    const int stride = (length + below(2)) * (below(3) == 0 ? -1 : 1);
    const std::array lengths{length, below(2), 1};
    const std::array places{3, -2, 0};
    const std::array<MPI_Aint, 3> addresses{3 * extent, -2 * extent, 0};
    const std::array olds{old, old, old};
    const std::array sizes{3 + below(3), 3};
    const std::array starts{below(2), below(2)};
    const std::array parts{length, 2};
    const std::array distributions{below(2) == 0 ? MPI_DISTRIBUTE_BLOCK : MPI_DISTRIBUTE_CYCLIC,
                                   MPI_DISTRIBUTE_CYCLIC};
    const std::array<int, 2> blocks{MPI_DISTRIBUTE_DFLT_DARG, length};
    const std::array grid{2, 2};
    const int order = below(2) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Datatype made = MPI_DATATYPE_NULL;
    const std::array<std::function<int()>, constructors> makers{
        [&] { return MPI_Type_dup(old, &made); },
        [&] { return MPI_Type_contiguous(length, old, &made); },
        [&] { return MPI_Type_vector(3, length, stride == -1 ? -2 : stride, old, &made); },
        [&] { return MPI_Type_create_hvector(2, length, 2 * stride * extent, old, &made); },
        [&] { return MPI_Type_indexed(3, lengths.data(), places.data(), old, &made); },
        [&] { return MPI_Type_create_hindexed(3, lengths.data(), addresses.data(), old, &made); },
        [&] { return MPI_Type_create_indexed_block(3, length, places.data(), old, &made); },
        [&] { return MPI_Type_create_hindexed_block(3, length, addresses.data(), old, &made); },
        [&] {
          return MPI_Type_create_struct(3, lengths.data(), addresses.data(), olds.data(), &made);
        },
        [&] { return MPI_Type_create_resized(old, low - 4, extent + 8, &made); },
        [&] {
          return MPI_Type_create_subarray(2, sizes.data(), parts.data(), starts.data(), order, old,
                                          &made);
        },
        [&] {
          return MPI_Type_create_darray(4, below(4), 2, sizes.data(), distributions.data(),
                                        blocks.data(), grid.data(), order, old, &made);
        }};
    makers[constructor]();
    MPI_Type_commit(&made);
    if (old != MPI_INT) MPI_Type_free(&old);
    return made;
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }

  std::mt19937 random_;
};

void copy_in_host(const void* from, int count, MPI_Datatype type, void* to, int room,
                  MPI_Datatype its_type) {
  MPI_Sendrecv(from, count, type, 0, 0, to, room, its_type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

// Types are freed as it goes, so the host hands their handles out again.
TEST_P(Datatypes, EveryPairOfConstructorsMovesWhatAMessageWould) {
  constexpr std::size_t middle = 512;
  const Words window(GetParam(), 2 * middle);
  for (int pair = 0; pair < TypeMaker::constructors * TypeMaker::constructors; ++pair) {
    if (GetParam() != MPI_WIN_FLAVOR_CREATE && pair % 7 != 0) continue;
    SCOPED_TRACE(pair);
    TypeMaker maker(pair);
    MPI_Datatype type = maker.wrap(maker.wrap(MPI_INT, pair / TypeMaker::constructors),
                                   pair % TypeMaker::constructors);
    const int count = 1 + pair % 5 / 3;
    int bytes = 0;
    MPI_Type_size(type, &bytes);
    const int ints = count * bytes / 4;
    std::vector<int> values(ints);
    std::iota(values.begin(), values.end(), 1);
    std::vector<int> doubled(ints);
    std::ranges::transform(values, doubled.begin(), [](int value) { return 2 * value; });
    std::vector<Word> spread(2 * middle);
    std::vector<Word> expected(2 * middle);
    copy_in_host(values.data(), ints, MPI_INT, &spread[middle], count, type);
    copy_in_host(doubled.data(), ints, MPI_INT, &expected[middle], count, type);

    std::vector<int> before(ints);
    std::vector<Word> after(2 * middle);
    const MPI_Aint at = window.at(next, middle);
    std::ranges::fill(window.local, 0);
    MPI_Win_fence(0, window);
    MPI_Put(values.data(), ints, MPI_INT, next, at, count, type, window);
    MPI_Win_fence(0, window);
    MPI_Get_accumulate(&spread[middle], count, type, before.data(), ints, MPI_INT, next, at, count,
                       type, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Get(&after[middle], count, type, next, at, count, type, window);
    MPI_Type_free(&type);
    MPI_Win_fence(0, window);
    EXPECT_EQ(before, values);
    EXPECT_EQ(after, expected);
    EXPECT_TRUE(std::ranges::equal(window.local, expected));
  }
}

TEST_P(Datatypes, APutOfPairsLeavesTheirPaddingAlone) {
  const Words window(GetParam(), 2);
  std::ranges::fill(window.local, -1);
  const std::array<Word, 2> zeros{};
  MPI_Win_fence(0, window);
  MPI_Put(zeros.data(), 2, MPI_SHORT_INT, next, window.at(next), 2, MPI_SHORT_INT, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.settled(), std::vector<Word>(2, 0xffff'0000));
}

TEST_P(Datatypes, TheSideThatIsWrittenMayBeLonger) {
  const Words window(GetParam(), 6);
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(3, 1, 2, MPI_INT64_T, &every_other);
  MPI_Type_commit(&every_other);
  const std::array<Word, 2> values{7, 8};
  MPI_Win_fence(0, window);
  MPI_Put(values.data(), 2, MPI_INT64_T, next, window.at(next), 1, every_other, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.settled(), (std::vector<Word>{7, 0, 8, 0, 0, 0}));
  MPI_Type_free(&every_other);
}

TEST_F(Job, OneTypeFromTheBottomReachesSeveralRegions) {
  static Word far = 0;
  Word near = 0;
  std::array<MPI_Aint, 2> mine{};
  std::array<MPI_Aint, 2> theirs{};
  MPI_Get_address(&near, mine.data());
  MPI_Get_address(&far, &mine[1]);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_attach(window, &near, sizeof near);
  MPI_Win_attach(window, &far, sizeof far);
  MPI_Sendrecv(mine.data(), 2, MPI_AINT, previous, 0, theirs.data(), 2, MPI_AINT, next, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Datatype both = MPI_DATATYPE_NULL;
  MPI_Type_create_hindexed_block(2, 1, theirs.data(), MPI_INT64_T, &both);
  MPI_Type_commit(&both);
  const std::array<Word, 2> values{3, 4};
  MPI_Win_fence(0, window);
  MPI_Put(values.data(), 2, MPI_INT64_T, next, 0, 1, both, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ((std::array{near, far}), values);
  MPI_Type_free(&both);
  MPI_Win_detach(window, &near);
  MPI_Win_detach(window, &far);
  MPI_Win_free(&window);
}

TEST_F(Job, OneRunOfElementsCrossesRegionsThatAdjoin) {
  Words window(MPI_WIN_FLAVOR_DYNAMIC, 4);
  MPI_Win_detach(window, window.local.data());
  for (Word& word : window.local) MPI_Win_attach(window, &word, sizeof word);
  const std::vector<Word> values{1, 2, 3, 4};
  MPI_Win_fence(0, window);
  MPI_Put(values.data(), 4, MPI_INT64_T, next, window.at(next), 4, MPI_INT64_T, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.settled(), values);
}

TEST_F(Job, AVectorReachesRowsThatWereAttachedApart) {
  Words window(MPI_WIN_FLAVOR_DYNAMIC, 3);
  MPI_Win_detach(window, window.local.data());
  for (const int row : {0, 2}) MPI_Win_attach(window, &window.local[row], sizeof(Word));
  MPI_Datatype rows = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 2, MPI_INT64_T, &rows);
  MPI_Type_commit(&rows);
  const std::array<Word, 2> values{1, 2};
  MPI_Win_fence(0, window);
  MPI_Put(values.data(), 2, MPI_INT64_T, next, window.at(next), 1, rows, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.settled(), (std::vector<Word>{1, 0, 2}));
  MPI_Type_free(&rows);
}

TEST_P(Datatypes, AnAccumulateTakesAnyStrideAndIgnoresEmptyBlocks) {
  const Words window(GetParam(), 3);
  const std::array lengths{1, 0, 1};
  const std::array<MPI_Aint, 3> places{0, 8, 12};
  const std::array<MPI_Datatype, 3> types{MPI_INT64_T, MPI_FLOAT, MPI_INT64_T};
  MPI_Datatype packed = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(3, lengths.data(), places.data(), types.data(), &packed);
  MPI_Type_commit(&packed);
  const std::array<Word, 2> values{1, 2};
  MPI_Win_fence(0, window);
  MPI_Accumulate(values.data(), 2, MPI_INT64_T, next, window.at(next), 1, packed, MPI_SUM, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.settled(), (std::vector<Word>{1, Word{2} << 32, 0}));
  MPI_Type_free(&packed);
}

FOR_EVERY_FLAVOUR(Datatypes);

}  // namespace
}  // namespace oriel::test
