// Accumulates and their kin, with the host's own reductions as the model.
#include <array>
#include <complex>
#include <cstring>
#include <limits>

#include "harness.hpp"

namespace oriel::test {
namespace {

using Atomics = WindowJob;

template <class T>
struct Located {
  T value;
  int index;
  bool operator==(const Located&) const = default;
};

template <class T>
void expect_like_host(const Words& window, int next, MPI_Datatype type,
                      std::initializer_list<MPI_Op> operations, std::array<T, 3> first,
                      std::array<T, 3> operands) {
  for (MPI_Op operation : operations) {
    std::array<T, 3> before{};
    std::array<T, 3> after{};
    std::array<T, 3> expected = first;
    MPI_Reduce_local(operands.data(), expected.data(), 3, type, operation);
    const MPI_Aint at = window.at(next);
    MPI_Accumulate(first.data(), 3, type, next, at, 3, type, MPI_REPLACE, window);
    MPI_Get_accumulate(operands.data(), 3, type, before.data(), 3, type, next, at, 3, type,
                       operation, window);
    MPI_Get_accumulate(nullptr, 0, MPI_DATATYPE_NULL, after.data(), 3, type, next, at, 3, type,
                       MPI_NO_OP, window);
    MPI_Win_flush(next, window);
    EXPECT_TRUE(before == first);
    EXPECT_TRUE(after == expected);
  }
}

TEST_P(Atomics, EveryOperationDoesWhatTheHostsDoes) {
  const Words window(GetParam(), 16);
  const auto check = [&]<class T>(MPI_Datatype type, std::initializer_list<MPI_Op> operations,
                                  std::array<T, 3> first, std::array<T, 3> operands) {
    expect_like_host(window, next, type, operations, first, operands);
  };
  const auto integer = [&]<class T>(MPI_Datatype type, T /*kind*/) {
    check(type,
          {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR,
           MPI_LXOR},
          std::array<T, 3>{5, 0, std::is_signed_v<T> ? T(-3) : T(3)}, std::array<T, 3>{6, 9, 2});
  };
  const auto real = [&]<class T>(MPI_Datatype type, T /*kind*/) {
    check(type, {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX}, std::array<T, 3>{0.5, -2, 8},
          std::array<T, 3>{4, 1.25, -1});
  };
  const auto located = [&]<class T>(MPI_Datatype type, T /*kind*/) {
    using Three = std::array<Located<T>, 3>;
    check(type, {MPI_MINLOC, MPI_MAXLOC}, Three{{{1, 7}, {5, 7}, {3, 7}}},
          Three{{{2, 4}, {4, 4}, {3, 4}}});
  };
  MPI_Win_lock_all(0, window);
  integer(MPI_SIGNED_CHAR, std::int8_t());
  integer(MPI_UNSIGNED_SHORT, std::uint16_t());
  integer(MPI_INT, 0);
  integer(MPI_UNSIGNED_LONG, 0UL);
  integer(MPI_INT64_T, Word());
  real(MPI_FLOAT, 0.0F);
  real(MPI_DOUBLE, 0.0);
  real(MPI_LONG_DOUBLE, 0.0L);
  located(MPI_SHORT_INT, std::int16_t());
  located(MPI_2INT, 0);
  located(MPI_LONG_INT, 0L);
  located(MPI_FLOAT_INT, 0.0F);
  located(MPI_DOUBLE_INT, 0.0);
  using Complexes = std::array<std::complex<double>, 3>;
  check(MPI_C_DOUBLE_COMPLEX, {MPI_SUM, MPI_PROD}, Complexes{{{1, 2}, {0, 1}, {3, 0}}},
        Complexes{{{2, -1}, {0, 1}, {1, 1}}});
  check(MPI_C_BOOL, {MPI_LAND, MPI_LOR, MPI_LXOR}, std::array{true, false, true},
        std::array{true, true, false});
  MPI_Win_unlock_all(window);
}

// The tied pairs have negative indices, whose bits are in the opposite order to their values.
TEST_P(Atomics, FortransPairsAndKindsCombineAsInTheHost) {
  const Words window(GetParam(), 16);
  const auto pairs = [&]<class T>(MPI_Datatype type, T /*kind*/) {
    using Three = std::array<std::array<T, 2>, 3>;
    expect_like_host(window, next, type, {MPI_MINLOC, MPI_MAXLOC}, Three{{{1, 7}, {5, 7}, {3, -1}}},
                     Three{{{2, 4}, {4, 4}, {3, -4}}});
  };
  MPI_Win_lock_all(0, window);
  pairs(MPI_2INTEGER, 0);
  pairs(MPI_2REAL, 0.0F);
  pairs(MPI_2DOUBLE_PRECISION, 0.0);
#ifdef OPEN_MPI
  constexpr int digits = std::numeric_limits<long double>::digits10;
  MPI_Datatype extended = MPI_DATATYPE_NULL;
  MPI_Type_create_f90_real(digits, MPI_UNDEFINED, &extended);
  expect_like_host<long double>(window, next, extended, {MPI_SUM, MPI_MAX}, {0.5, -2, 8},
                                {4, 1.25, -1});
  MPI_Type_create_f90_complex(digits, MPI_UNDEFINED, &extended);
  expect_like_host<std::complex<long double>>(window, next, extended, {MPI_SUM, MPI_PROD},
                                              {{{1, 2}, {0, 1}, {3, 0}}},
                                              {{{2, -1}, {0, 1}, {1, 1}}});
#endif
  MPI_Win_unlock_all(window);
}

#ifdef MPI_REAL16
TEST_P(Atomics, QuadruplePrecisionIsReplacedButNotCombined) {
  if (MPI_REAL16 == MPI_DATATYPE_NULL) GTEST_SKIP() << "the host lacks the type";
  const Words window(GetParam(), 2);
  const std::vector<Word> bits{-2, -3};
  const auto accumulate = [&](MPI_Op operation) {
    return MPI_Accumulate(bits.data(), 1, MPI_REAL16, next, window.at(next), 1, MPI_REAL16,
                          operation, window);
  };
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, window);
  EXPECT_EQ(accumulate(MPI_REPLACE), MPI_SUCCESS);
  EXPECT_EQ(accumulate(MPI_SUM), MPI_ERR_OP);
  MPI_Win_unlock_all(window);
  EXPECT_EQ(window.settled(), bits);
}
#endif

TEST_P(Atomics, NoUpdateIsLostBetweenKindsOfCall) {
  const Words window(GetParam(), 1);
  const Word one = 1;
  MPI_Win_lock_all(0, window);
  for (int round = 0; round < 20; ++round) {
    MPI_Accumulate(&one, 1, MPI_INT64_T, 0, window.at(0), 1, MPI_INT64_T, MPI_SUM, window);
    Word seen = window.fetch(MPI_SUM, 1, 0);
    for (Word expected = -1; seen != expected; MPI_Win_flush(0, window)) {
      expected = seen;
      const Word desired = expected + 1;
      MPI_Compare_and_swap(&desired, &expected, &seen, MPI_INT64_T, 0, window.at(0), window);
      MPI_Win_flush_local(0, window);
    }
  }
  MPI_Win_unlock_all(window);
  EXPECT_EQ(window.settled()[0], me == 0 ? 60 * ranks : 0);
}

#if MPI_VERSION >= 4
TEST_F(Job, LargeCountsReachPastTwoGibibytes) {
  constexpr MPI_Count far = (MPI_Count{1} << 31) + 8;
  char* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Datatype ends = MPI_DATATYPE_NULL;
  MPI_Win_allocate_c(me == 0 ? far + 1 : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Type_vector_c(2, 1, far, MPI_SIGNED_CHAR, &ends);
  MPI_Type_commit(&ends);
  std::array<signed char, 2> values{1, 2};
  MPI_Win_fence(0, window);
  if (me == 1) MPI_Put_c(values.data(), 2, MPI_SIGNED_CHAR, 0, 0, 1, ends, window);
  MPI_Win_fence(0, window);
  MPI_Accumulate_c(values.data(), 2, MPI_SIGNED_CHAR, 0, 0, 1, ends, MPI_SUM, window);
  MPI_Win_fence(0, window);
  MPI_Get_c(values.data(), 1, MPI_SIGNED_CHAR, 0, far, 1, MPI_SIGNED_CHAR, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(values[0], 2 + 2 * ranks);
  MPI_Type_free(&ends);
  MPI_Win_free(&window);
}
#endif

FOR_EVERY_FLAVOUR(Atomics);

}  // namespace
}  // namespace oriel::test
