// Accumulates and the other atomics on windows.
#include <algorithm>
#include <array>
#include <numeric>

#include "../harness.hpp"
#include "../reduction_model.hpp"

namespace oriel::test {
namespace {

class Atomics : public WindowJob {
 protected:
  /// Checks that the ranks together hold each number from 0 up exactly once.
  void expect_distinct(const std::vector<Word>& tickets) {
    std::vector<Word> all(tickets.size() * ranks);
    world.allgather(tickets, all);
    std::ranges::sort(all);
    for (Word i = 0; i < all.size(); ++i) ASSERT_EQ(all[i], i);
  }
};
FOR_EVERY_FLAVOUR(Atomics);

TEST_P(Atomics, EveryReductionAgreesWithASerialModel) {
  for_each_number([&]<class T>(T, const char* type) {
    auto reductions = combining_reductions<T>();
    reductions.insert(reductions.end(), {Reduction::replace, Reduction::no_op});
    const auto initial = sample_values<T>(1);
    const auto operands = sample_values<T>(2);
    const std::size_t count = initial.size();

    // Each reduction has two runs of elements: one for accumulate, one for get_accumulate.
    auto window = make_window<T>(2 * reductions.size() * count);
    for (std::size_t run = 0; run < 2 * reductions.size(); ++run) {
      std::copy_n(initial.data(), count, &window.local()[run * count]);
    }
    world.barrier();
    std::vector<T> fetched(reductions.size() * count);
    auto epoch = window.lock(next, Lock::shared);
    for (std::size_t i = 0; i < reductions.size(); ++i) {
      epoch.accumulate_async(2 * i * count, operands, reductions[i]);
      epoch.get_accumulate_async((2 * i + 1) * count, operands, {&fetched[i * count], count},
                                 reductions[i]);
    }
    epoch.unlock();
    world.barrier();

    for (std::size_t i = 0; i < reductions.size(); ++i) {
      const auto expected = reduced(initial, operands, reductions[i]);
      const auto check = [&](const std::vector<T>& wanted, const T* found, const char* what) {
        expect_as_modelled(std::equal(found, found + count, wanted.data()), type, reductions[i],
                           what);
      };
      check(expected, &window.local()[2 * i * count], "accumulate");
      check(expected, &window.local()[(2 * i + 1) * count], "get_accumulate");
      check(initial, &fetched[i * count], "fetched values");
    }
  });
}

TEST_P(Atomics, ComplexLogicalAndLocatedElementsCombineAcrossFrames) {
  const auto check = [&]<class T>(const char* type, Reduction reduction, T initial, T operand,
                                  T expected) {
    constexpr std::size_t count = 1201;
    for (const bool by_word : {false, true}) {
      auto window = make_window<T>(count, {.word_atomics = by_word});
      std::array<T, count> operands{};
      std::array<T, count> before{};
      operands.fill(operand);
      std::fill_n(window.local().data(), count, initial);
      window.fence()[next].get_accumulate(0, operands, before, reduction);
      expect_as_modelled(std::count(before.begin(), before.end(), initial) == count, type,
                         reduction, "fetched values");
      expect_as_modelled(
          std::count(&window.local()[0], &window.local()[0] + count, expected) == count, type,
          reduction, "get_accumulate");
    }
  };
  using enum Reduction;
  check("complex float", product, std::complex(1.0F, 2.0F), {3, 4}, {-5, 10});
  check("complex long double", sum, std::complex(1.0L, 2.0L), {3, 4}, {4, 6});
  check("bool", logical_xor, true, true, false);
  check("located int", min_loc, Located<int>{5, 9}, {5, 2}, {5, 2});
  check("located double", max_loc, Located<double>{1.5, 1}, {2.5, 7}, {2.5, 7});
}

TEST_P(Atomics, OneEpochsReachTheTargetInOrderWhateverTheirSize) {
  constexpr std::size_t count = 20'001;
  auto window = make_window(count);
  auto epoch = window.lock(next, Lock::shared);
  const std::vector<Word> fives(count, 5);
  std::vector<Word> fetched(count);
  Word after_sum = 0;
  epoch.accumulate_async(0, fives, Reduction::replace);
  epoch.accumulate(count - 1, 3, Reduction::product);
  epoch.get_accumulate_async(0, fives, fetched, Reduction::sum);
  epoch.fetch_op_async(count - 1, 2, after_sum, Reduction::product);
  EXPECT_EQ(epoch.compare_swap(count - 1, 40, 1), 40U);
  epoch.flush_local();
  EXPECT_EQ(fetched.front(), 5U);
  EXPECT_EQ(fetched.back(), 15U);
  EXPECT_EQ(after_sum, 20U);
  EXPECT_EQ(epoch.fetch_op(count - 1, 9, Reduction::no_op), 1U);
}

TEST_P(Atomics, GetAccumulateReturnsWhatWasThereAndReadsWithNoOperands) {
  std::vector<Word> values(3000);
  std::iota(values.begin(), values.end(), 1);
  auto window = make_window(values.size());
  auto epoch = window.lock(next, Lock::shared);
  std::vector<Word> fetched(values.size(), 7);
  epoch.get_accumulate(0, values, fetched, Reduction::replace);
  EXPECT_EQ(fetched, std::vector<Word>(values.size()));
  epoch.get_accumulate(0, {}, fetched, Reduction::no_op);
  EXPECT_EQ(fetched, values);
}

TEST_P(Atomics, FetchAddGivesTheOwnerAndEveryOtherRankDistinctTickets) {
  auto window = make_window(1);
  std::vector<Word> tickets(2000);
  auto epoch = window.lock(0, Lock::shared);
  for (std::size_t i = 0; i < tickets.size(); ++i) {
    if (i % 50 == 0) {
      tickets[i] = epoch.fetch_add(0, 1);
    } else {
      epoch.fetch_op_async(0, 1, tickets[i], Reduction::sum);
    }
  }
  epoch.unlock();
  EXPECT_TRUE(std::ranges::is_sorted(tickets));
  expect_distinct(tickets);
}

TEST_P(Atomics, ContendedAccumulatesAreEachAppliedOnce) {
  constexpr Word rounds = 40;
  constexpr std::size_t count = 2500;
  auto window = make_window(count);
  auto all = window.lock_all();
  std::vector<Word> operands(count);
  for (Word round = 0; round < rounds; ++round) {
    std::iota(operands.begin(), operands.end(), 1);
    all[static_cast<Rank>(round % 2) * (ranks - 1)].accumulate(0, operands, Reduction::sum);
    std::ranges::fill(operands, 0);
  }
  all.unlock();
  world.barrier();
  std::vector<Word> totals(window.local().begin(), window.local().end());
  world.allreduce(totals, Reduction::sum);
  for (std::size_t i = 0; i < count; ++i) ASSERT_EQ(totals[i], (i + 1) * rounds * ranks);
}

TEST_P(Atomics, AReadIsNeverTorn) {
  // Enough elements to be cut into frames, each written as one byte repeated.
  constexpr std::size_t count = 500;
  constexpr Word every_byte = 0x0101010101010101;
  auto window = make_window(count);
  auto epoch = window.lock(0, Lock::shared);
  std::vector<Word> words(count);
  for (Word round = 0; round < 20; ++round) {
    std::ranges::fill(words, every_byte * (scramble(me, round) % 256));
    epoch.accumulate(0, words, Reduction::replace);
    epoch.get_accumulate(0, {}, words, Reduction::no_op);
    for (const Word word : words) ASSERT_EQ(word, every_byte * (word % 256));
  }
}

TEST_P(Atomics, CompareSwapStoresOnlyOnAMatchAndOnlyInItsElement) {
  auto window = make_window<std::int16_t>(3);
  auto epoch = window.lock(next, Lock::shared);
  EXPECT_EQ(epoch.compare_swap(1, 256, 5), 0);
  EXPECT_EQ(epoch.compare_swap(1, 0, -5), 0);
  std::int16_t missed = 0;
  std::int16_t matched = 0;
  epoch.compare_swap_async(1, 5, 6, missed);
  epoch.compare_swap_async(1, -5, -300, matched);
  epoch.unlock();
  EXPECT_EQ(missed, -5);
  EXPECT_EQ(matched, -5);
  world.barrier();
  EXPECT_TRUE(std::ranges::equal(window.local(), std::array{0, -300, 0}));
}

TEST_P(Atomics, ContendedCompareSwapHasOneWinnerForEachElement) {
  constexpr std::size_t count = 1000;
  auto window = make_window(count);
  std::vector<Word> before(count, 99);
  auto epoch = window.lock(0, Lock::shared);
  for (std::size_t i = 0; i < count; ++i) epoch.compare_swap_async(i, 0, me + 1, before[i]);
  epoch.flush();
  std::vector<Word> owners(count);
  epoch.get_accumulate(0, {}, owners, Reduction::no_op);
  for (std::size_t i = 0; i < count; ++i) {
    ASSERT_EQ(before[i], owners[i] == Word{1} + me ? 0 : owners[i]);
  }
  EXPECT_EQ(world.allreduce(std::ranges::count(before, 0U), Reduction::sum), std::ssize(before));
}

TEST_P(Atomics, PollingOnesOwnWindowLetsTheOthersAccumulate) {
  constexpr Word each = 500;
  auto window = make_window(1);
  auto epoch = window.lock(0, Lock::shared);
  for (Word i = 0; i < each; ++i) epoch.accumulate(0, 1, Reduction::sum);
  epoch.flush();
  if (me != 0) return;
  Word total = 0;
  while (total < each * ranks) total = epoch.fetch_op(0, 0, Reduction::no_op);
  EXPECT_EQ(total, each * ranks);
}

TEST_P(Atomics, ThreadsSharingOneEpochGetDistinctTickets) {
  constexpr int threads = 4;
  constexpr std::size_t each = 25;
  auto window = make_window(1);
  std::vector<Word> tickets(threads * each);
  auto all = window.lock_all();
  in_threads(threads, [&](int thread) {
    for (std::size_t i = 0; i < each; ++i) tickets[thread * each + i] = all[0].fetch_add(0, 1);
  });
  all.unlock();
  expect_distinct(tickets);
}

TEST_P(Atomics, AReductionThatTheTypeLacksOrUnequalSpansChangeNothing) {
  auto window = make_window<double>(2);
  auto epoch = window.lock(next, Lock::exclusive);
  const std::array operands{1.0, 2.0};
  std::array results{7.0};
  using enum Reduction;
  for (const Reduction lacking : {bit_and, bit_or, bit_xor, logical_and, logical_or, logical_xor,
                                  static_cast<Reduction>(200)}) {
    EXPECT_ERROR(unsupported_reduction, epoch.accumulate(0, operands, lacking));
    EXPECT_ERROR(unsupported_reduction, epoch.accumulate_async(0, operands, lacking));
    EXPECT_ERROR(unsupported_reduction, epoch.fetch_op(0, 1.0, lacking));
    EXPECT_EQ(epoch.try_accumulate(0, operands, lacking), Errc::unsupported_reduction);
  }
  EXPECT_ERROR(invalid_argument, epoch.get_accumulate(0, operands, results, sum));
  EXPECT_ERROR(invalid_argument, epoch.get_accumulate_async(0, {}, results, sum));
  EXPECT_EQ(retry([&] { return epoch.try_accumulate(0, operands, sum); }), no_error);
  epoch.unlock();
  world.barrier();
  EXPECT_EQ(results[0], 7.0);
  EXPECT_TRUE(std::ranges::equal(window.local(), operands));
}

}  // namespace
}  // namespace oriel::test
