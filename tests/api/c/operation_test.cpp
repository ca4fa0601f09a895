// Puts, gets, atomics and notifications, on every kind of window.
#include <array>
#include <cstring>

#include "job.hpp"

namespace oriel::test {
namespace {

class Operations : public CAnyWindow {
 protected:
  /// Opens a window that holds `words` on every rank, and locks the next rank's part.
  void begin(const Words& words, const OptionList& options = {}) {
    open(words.size(), options);
    std::ranges::copy(words, mine.begin());
    EXPECT_EQ(contents(), words);
    EXPECT_OK(oriel_lock(window, next, ORIEL_SHARED, 0, forever));
  }
  /// Unlocks, and gives what the previous rank has made of this one's part.
  Words end() {
    EXPECT_OK(oriel_unlock(window, next, forever));
    return contents();
  }
  void wait() { EXPECT_OK(oriel_wait(&request, nullptr, forever)); }

  oriel_request request{};
};
FOR_EVERY_KIND(Operations);

TEST_P(Operations, PlainOnesAreDoneWithTheirBuffersOnReturn) {
  constexpr std::size_t count = 5000;
  begin(Words(count + 1, 1));
  Words words(count, me + 2);
  EXPECT_OK(oriel_put(window, word_at(next, 1), from(words), forever));
  words.assign(count, 0);
  EXPECT_OK(oriel_flush(window, next, forever));
  EXPECT_OK(oriel_get(window, word_at(next, 1), into(words), forever));
  EXPECT_EQ(words, Words(count, me + 2));
  EXPECT_OK(oriel_put(window, word_at(next, 0), oriel_from(nullptr, 0), forever));
  Words expected(count + 1, previous + 2);
  expected[0] = 1;
  EXPECT_EQ(end(), expected);
}

TEST_P(Operations, AsyncOnesAreDoneAfterAFlush) {
  begin({1, 2, 3, 4, 5});
  const Word ten = 10;
  const Word five = 5;
  Words seen(3);
  EXPECT_OK(oriel_put_async(window, word_at(next, 0), from(ten), nullptr, forever));
  EXPECT_OK(oriel_get_async(window, word_at(next, 1), into(seen[0]), nullptr, forever));
  EXPECT_OK(oriel_accumulate_async(window, word_at(next, 2), from(ten), ORIEL_UINT64, ORIEL_PRODUCT,
                                   nullptr, forever));
  EXPECT_OK(oriel_get_accumulate_async(window, word_at(next, 3), from(ten), into(seen[1]),
                                       ORIEL_UINT64, ORIEL_SUM, nullptr, forever));
  EXPECT_OK(oriel_compare_swap_async(window, word_at(next, 4), &five, &ten, &seen[2], ORIEL_UINT64,
                                     nullptr, forever));
  EXPECT_OK(oriel_flush_local(window, next, forever));
  EXPECT_EQ(seen, (Words{2, 4, 5}));
  EXPECT_EQ(end(), (Words{10, 2, 30, 14, 10}));
}

// As a program in another language calls them. The first flush opens the inline path.
TEST_P(Operations, TheFunctionsBehindTheMacrosDoTheSame) {
  begin({1, 2, 3, 4});
  const Word ten = 10;
  Words seen(2);
  EXPECT_OK((oriel_flush)(window, next, forever));
  EXPECT_OK((oriel_put)(window, word_at(next, 0), from(ten), forever));
  EXPECT_OK((oriel_put_async)(window, word_at(next, 1), from(ten), nullptr, forever));
  EXPECT_OK((oriel_get)(window, word_at(next, 2), into(seen[0]), forever));
  EXPECT_OK((oriel_get_async)(window, word_at(next, 3), into(seen[1]), nullptr, forever));
  EXPECT_OK((oriel_flush_local)(window, next, forever));
  EXPECT_EQ(seen, (Words{3, 4}));
  EXPECT_OK((oriel_flush)(window, next, forever));
  EXPECT_EQ(end(), (Words{10, 10, 3, 4}));
}

TEST_P(Operations, TheMacrosEvaluateEachArgumentOnce) {
  begin({1, 2});
  const Word ten = 10;
  int evaluations = 0;
  const auto counted = [&](auto argument) {
    ++evaluations;
    return argument;
  };
  for (const std::size_t word : {0, 1}) {
    EXPECT_OK(oriel_put(counted(window), counted(word_at(next, word)), counted(from(ten)),
                        counted(forever)));
    EXPECT_OK(oriel_flush(counted(window), counted(next), counted(forever)));
  }
  EXPECT_EQ(evaluations, 14);
  EXPECT_EQ(end(), (Words{10, 10}));
}

TEST_F(CWindow, InlineOperationsOnAMappedPartMakeEveryCheck) {
  open(Kind::allocated, 2, {"displacement_unit=8"});
  Word word = 7;
  Words two(2, 9);
  EXPECT_OK(oriel_lock_all(window, ORIEL_IN_RANK_ORDER, 0, forever));
  EXPECT_OK(oriel_put(window, oriel_at(next, 1), from(word), forever));
  EXPECT_OK(oriel_flush(window, next, forever));

  constexpr std::size_t wraps_to_zero = std::size_t{1} << 61;
  for (const std::size_t index : {std::size_t{1}, std::size_t{2}, wraps_to_zero}) {
    EXPECT_CODE(ORIEL_OUT_OF_RANGE, oriel_put(window, oriel_at(next, index), from(two), forever));
    EXPECT_CODE(ORIEL_OUT_OF_RANGE, oriel_get(window, oriel_at(next, index), into(two), forever));
  }
  for (const int rank : {-1, ranks}) {
    EXPECT_CODE(ORIEL_INVALID_RANK, oriel_put(window, oriel_at(rank, 0), from(word), forever));
    EXPECT_CODE(ORIEL_INVALID_RANK, oriel_flush(window, rank, forever));
  }
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT,
              oriel_put(window, oriel_at(next, 0), oriel_from(nullptr, 8), forever));
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT,
              oriel_get(window, oriel_at(next, 0), oriel_into(nullptr, 8), forever));

  EXPECT_OK(oriel_unlock_all(window, forever));
  EXPECT_CODE(ORIEL_NO_EPOCH, oriel_put(window, oriel_at(next, 0), from(word), forever));
  EXPECT_CODE(ORIEL_NO_EPOCH, oriel_flush(window, next, forever));
  EXPECT_EQ(contents(), (Words{0, 7}));
}

TEST_P(Operations, OnesWithARequestAreDoneWhenItIs) {
  begin({1, 2, 3, 4, 5});
  const Word ten = 10;
  const Word five = 5;
  Word seen = 0;
  EXPECT_OK(oriel_put_async(window, word_at(next, 0), from(ten), &request, forever));
  EXPECT_TRUE(oriel_request_active(&request));
  wait();
  EXPECT_OK(oriel_get_async(window, word_at(next, 1), into(seen), &request, forever));
  wait();
  EXPECT_EQ(seen, 2U);
  EXPECT_OK(oriel_accumulate_async(window, word_at(next, 2), from(ten), ORIEL_UINT64, ORIEL_PRODUCT,
                                   &request, forever));
  wait();
  EXPECT_OK(oriel_get_accumulate_async(window, word_at(next, 3), from(ten), into(seen),
                                       ORIEL_UINT64, ORIEL_SUM, &request, forever));
  wait();
  EXPECT_EQ(seen, 4U);
  EXPECT_OK(oriel_compare_swap_async(window, word_at(next, 4), &five, &ten, &seen, ORIEL_UINT64,
                                     &request, forever));
  wait();
  EXPECT_EQ(seen, 5U);
  EXPECT_EQ(end(), (Words{10, 2, 30, 14, 10}));
}

TEST_P(Operations, EverySideTakesALayout) {
  begin(Words(5, 9));
  const OwnedLayout second = every(2, 3);
  const OwnedLayout third = every(3, 3);
  const oriel_place place = word_at(next, 0, second.get());
  const Words spread{1, 0, 0, 2, 0, 0, 3};
  EXPECT_OK(oriel_put(window, place, from(spread, third.get()), forever));
  EXPECT_OK(oriel_flush(window, next, forever));
  EXPECT_OK(
      oriel_accumulate(window, place, from(Words{10, 20, 30}), ORIEL_UINT64, ORIEL_SUM, forever));
  Words seen(7);
  EXPECT_OK(oriel_get_accumulate(window, place, from(spread, third.get()), into(seen, second.get()),
                                 ORIEL_UINT64, ORIEL_SUM, forever));
  EXPECT_EQ(seen, (Words{11, 0, 22, 0, 33, 0, 0}));
  EXPECT_OK(oriel_flush(window, next, forever));
  seen.assign(7, 0);
  EXPECT_OK(oriel_get(window, place, into(seen, third.get()), forever));
  EXPECT_EQ(seen, (Words{12, 0, 0, 24, 0, 0, 36}));
  EXPECT_EQ(end(), (Words{12, 9, 24, 9, 36}));
}

TEST_P(Operations, CompareSwapStoresOnlyOnAMatchAndOnlyItsWidth) {
  begin({0x0004'0003'0002'0001});
  const std::uint16_t two = 2;
  const std::uint16_t nine = 9;
  std::uint16_t before = 0;
  EXPECT_OK(
      oriel_compare_swap(window, oriel_at(next, 0), &two, &nine, &before, ORIEL_UINT16, forever));
  EXPECT_EQ(before, 1);
  EXPECT_OK(
      oriel_compare_swap(window, oriel_at(next, 2), &two, &nine, &before, ORIEL_UINT16, forever));
  EXPECT_EQ(before, 2);
  EXPECT_EQ(end(), Words{0x0004'0003'0009'0001});
}

TEST_P(Operations, NoOpReadsWithoutOperands) {
  begin({6});
  Word seen = 0;
  EXPECT_OK(oriel_get_accumulate(window, word_at(next, 0), oriel_from(nullptr, 0), into(seen),
                                 ORIEL_UINT64, ORIEL_NO_OP, forever));
  EXPECT_EQ(seen, 6U);
  EXPECT_EQ(end(), Words{6});
}

// Unlike a `Window<T>`, a C window may hold several types, at any byte.
TEST_P(Operations, AtomicsTakeAnyTypeAtAnyByte) {
  for (const char* option : {"word_atomics=off", "word_atomics=on"}) {
    begin(Words(8), {option});
    const std::array<std::int32_t, 2> pair{-1, 3};  // as long as one word, but with no carry
    const std::complex<double> number(1, 2);
    const Word word = 200;
    for (int round = 0; round < 2; ++round) {
      EXPECT_OK(
          oriel_accumulate(window, oriel_at(next, 0), from(pair), ORIEL_INT32, ORIEL_SUM, forever));
      EXPECT_OK(oriel_accumulate(window, oriel_at(next, 9), from(word), ORIEL_UINT64, ORIEL_SUM,
                                 forever));
      EXPECT_OK(oriel_accumulate(window, oriel_at(next, 19), from(number), ORIEL_COMPLEX_DOUBLE,
                                 ORIEL_SUM, forever));
    }
    Words expected{0x0000'0006'ffff'fffe, 400 << 8, 0, 0, 0, 0, 0, 0};
    const std::complex<double> sum(2, 4);
    std::memcpy(reinterpret_cast<char*>(expected.data()) + 19, &sum, sizeof sum);
    EXPECT_EQ(end(), expected) << option;
    EXPECT_OK(oriel_window_free(&window, forever));
  }
}

TEST_P(Operations, ANotificationComesAfterItsValues) {
  begin({0, 0});
  oriel_status status{};
  EXPECT_OK(oriel_notification_request(window, previous, 2, &request));
  EXPECT_CODE(ORIEL_TIMED_OUT, oriel_wait_notification(window, previous, 1, &status, 0));
  barrier();
  EXPECT_OK(oriel_put_notify(window, word_at(next, 0), from(Word{11}), 1, forever));
  EXPECT_OK(oriel_put_notify(window, word_at(next, 1), from(Word{22}), 2, forever));
  EXPECT_OK(oriel_wait_notification(window, ORIEL_ANY_SOURCE, ORIEL_ANY_TAG, &status, forever));
  EXPECT_TRUE(describes(status, previous, 1, 0));
  EXPECT_EQ(mine[0], 11U);
  wait();
  EXPECT_EQ(mine[1], 22U);
  EXPECT_EQ(end(), (Words{11, 22}));
}

}  // namespace
}  // namespace oriel::test
