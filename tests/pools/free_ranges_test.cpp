// Which range an arena picks, and at what cost.
#include "pools/free_ranges.hpp"

#include <gtest/gtest.h>

#include "tests/counted_number.hpp"

namespace oriel::pools {
namespace {

using test::CountedNumber;

TEST(FreeRanges, TheShortestThatFitsIsTakenFromItsFront) {
  FreeRanges<int> ranges;
  ranges.add(0, 8);
  ranges.add(10, 3);
  ranges.add(20, 2);
  EXPECT_EQ(ranges.find(9), std::nullopt);
  EXPECT_EQ(ranges.find(3), 10);
  ranges.take(10, 3);
  EXPECT_EQ(ranges.find(3), 0);
  ranges.take(0, 3);
  EXPECT_EQ(ranges.find(5), 3);
  EXPECT_EQ(ranges.find(6), std::nullopt);
}

TEST(FreeRanges, MergeWithTheirNeighboursOnEitherSide) {
  FreeRanges<int> ranges;
  for (const int start : {4, 2, 6, 10}) ranges.add(start, 2);
  EXPECT_EQ(ranges.find(6), 2);
  EXPECT_EQ(ranges.find(7), std::nullopt);
  ranges.add(8, 2);
  EXPECT_EQ(ranges.find(10), 2);
  ranges.take(2, 10);
  EXPECT_EQ(ranges.find(1), std::nullopt);
}

TEST(FreeRanges, AFitIsFoundWithoutVisitingTheGapsThatAreTooShort) {
  constexpr std::uint64_t gaps = 16'384;
  FreeRanges<CountedNumber> ranges;
  for (std::uint64_t gap = 0; gap < gaps; ++gap) ranges.add({2 * gap}, {1});
  ranges.add({2 * gaps}, {100});
  CountedNumber::comparisons = 0;
  const CountedNumber start = ranges.find({2}).value_or(CountedNumber());
  ASSERT_EQ(start.value, 2 * gaps);
  ranges.take(start, {2});
  ranges.add(start, {2});
  EXPECT_LT(CountedNumber::comparisons, gaps / 32);
}

}  // namespace
}  // namespace oriel::pools
