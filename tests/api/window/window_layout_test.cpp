// Strided and indexed layouts, on either side of a window's operations.
#include <algorithm>
#include <array>
#include <numeric>

#include "../harness.hpp"

namespace oriel::test {
namespace {

using Words = std::vector<Word>;

/// A layout, and the indices that it should cover, in order.
struct Picks {
  Layout layout;
  std::vector<std::size_t> indices;

  [[nodiscard]] std::size_t extent() const { return std::ranges::max(indices) + 1; }
  [[nodiscard]] Words from(std::span<const Word> words) const {
    Words picked;
    for (const std::size_t index : indices) picked.push_back(words[index]);
    return picked;
  }
};

// Each covers `count` words, which is a multiple of 6.
Picks strided(std::size_t count) {
  Picks picks{Layout::strided<Word>(count / 3, 3, 5), {}};
  for (std::size_t i = 0; i < count; ++i) picks.indices.push_back(i / 3 * 5 + i % 3);
  return picks;
}
Picks backwards(std::size_t count) {
  std::vector<Layout::Block> blocks;
  std::vector<std::size_t> indices;
  for (std::size_t block = count / 2; block-- > 0;) {
    blocks.push_back({3 * block + block % 2, 2});
    indices.insert(indices.end(), {blocks.back().offset, blocks.back().offset + 1});
  }
  return {Layout::indexed<Word>(blocks), indices};
}
Picks nested(std::size_t count) {
  Picks picks{Layout::strided<Word>(6, 1, 2).repeated<Word>(count / 6, 13), {}};
  for (std::size_t i = 0; i < count; ++i) picks.indices.push_back(i / 6 * 13 + i % 6 * 2);
  return picks;
}

Words numbered(std::size_t count, Word first) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

class WindowLayouts : public WindowJob {
 protected:
  static constexpr std::size_t start = 3;

  /// Calls `check(epoch, here, there)` on a zeroed part, for small and large pairs of layouts.
  void for_each_pair(const std::function<void(Epoch<Word>&, const Picks&, const Picks&)>& check) {
    constexpr std::size_t most = 6000;
    auto window = make_window(3 * most);
    auto epoch = window.lock(next, Lock::exclusive);
    const Words zeros(3 * most);
    for (const std::size_t count : {std::size_t{6}, std::size_t{600}, most}) {
      const std::array all{strided(count), backwards(count), nested(count)};
      for (std::size_t i = 0; i < all.size(); ++i) {
        SCOPED_TRACE(::testing::Message() << count << " words, pair " << i);
        epoch.put(0, {zeros.data(), 3 * count});
        epoch.flush();
        check(epoch, all[i], all[(i + 1) % all.size()]);
      }
    }
  }
  /// Expects `values` where `there` says, and zeros in its gaps.
  static void expect_only(Epoch<Word>& epoch, const Picks& there, const Words& values) {
    Words found(there.extent() + 1);
    epoch.flush();
    epoch.get(start, found);
    EXPECT_EQ(there.from(found), values);
    EXPECT_EQ(std::ranges::count(found, 0), std::ssize(found) - std::ssize(values));
  }
};
FOR_EVERY_FLAVOUR(WindowLayouts);

TEST_P(WindowLayouts, PutsAndGetsMoveExactlyWhatBothSidesCover) {
  for_each_pair([](Epoch<Word>& epoch, const Picks& here, const Picks& there) {
    const Words source = numbered(here.extent(), 1);
    const Words values = here.from(source);
    epoch.put({start, there.layout}, {source, here.layout});
    expect_only(epoch, there, values);

    Words packed(values.size());
    Words spread(here.extent());
    epoch.get_async({start, there.layout}, packed);
    epoch.get({start, there.layout}, {spread, here.layout});
    epoch.flush_local();
    EXPECT_EQ(packed, values);
    EXPECT_EQ(here.from(spread), values);
    EXPECT_EQ(std::ranges::count(spread, 0), std::ssize(spread) - std::ssize(values));

    std::ranges::fill(spread, 0);
    epoch.put_request(0, {source, here.layout}).wait();
    epoch.flush();
    epoch.get_request(0, {spread, here.layout}).wait();
    EXPECT_EQ(here.from(spread), values);
  });
}

TEST_P(WindowLayouts, AccumulatesTakeOneOnEachOfTheirThreeSides) {
  for_each_pair([](Epoch<Word>& epoch, const Picks& here, const Picks& there) {
    const Words source = numbered(here.extent(), 1);
    Words values = here.from(source);
    Words before(there.extent());
    epoch.accumulate_async({start, there.layout}, values, Reduction::sum);
    epoch.get_accumulate({start, there.layout}, {source, here.layout}, {before, there.layout},
                         Reduction::sum);
    EXPECT_EQ(there.from(before), values);
    epoch.flush_local();
    for (Word& value : values) value *= 2;
    expect_only(epoch, there, values);
  });
}

/// Writes `values` at `at`, and returns once their buffer is free.
using Write = void (*)(Epoch<Word>& epoch, At at, Elements<const Word> values);

constexpr std::array<Write, 5> ways_to_free_a_buffer{
    [](Epoch<Word>& epoch, At at, Elements<const Word> values) { epoch.put(at, values); },
    [](Epoch<Word>& epoch, At at, Elements<const Word> values) {
      epoch.put_async(at, values);
      epoch.flush_local();
    },
    [](Epoch<Word>& epoch, At at, Elements<const Word> values) {
      epoch.put_request(at, values).wait();
    },
    [](Epoch<Word>& epoch, At at, Elements<const Word> values) {
      const Request given_up = epoch.put_request(at, values);
    },
    [](Epoch<Word>& epoch, At at, Elements<const Word> values) {
      epoch.accumulate(at, values, Reduction::replace);
    }};

TEST_P(WindowLayouts, AWriteWhoseBufferIsFreeIsSeenByTheEpochsLaterOperations) {
  constexpr std::size_t blocks = 4;
  constexpr std::size_t most = 40'000;
  auto window = make_window(2 * most, {.accumulate_ordering = false});
  auto epoch = window.lock(next, Lock::exclusive);
  Word value = 0;
  unsigned round = 0;
  for (const std::size_t count : {blocks, most}) {
    const std::size_t length = count / blocks;
    const Layout gapped = Layout::strided<Word>(blocks, length, length + 1);
    for (const Write write : ways_to_free_a_buffer) {
      for (const char gaps : {'-', 't', 'o'}) {  // nowhere, at the target, at the origin
        const std::size_t last = gaps == 't' ? count + blocks - 2 : count - 1;
        // Small writes are cheap enough to be followed by each operation. Large ones take turns.
        for (int repeat = 0; repeat < (count == most ? 1 : 3); ++repeat) {
          SCOPED_TRACE(::testing::Message() << count << " words, " << gaps << ", round " << round);
          Words values(count + blocks, value += 10);
          write(epoch, gaps == 't' ? At(0, gapped) : At(0),
                gaps == 'o' ? Elements<const Word>(values, gapped)
                            : Elements<const Word>(values.data(), count));
          std::ranges::fill(values, 0);
          const unsigned later = (round + round / 3) % 3;
          ++round;
          if (later == 1) epoch.put(last, ++value);
          if (later == 2) epoch.accumulate(last, 1, Reduction::sum), ++value;
          if (later != 0) epoch.flush();
          EXPECT_EQ(epoch.get(last), value);
        }
      }
    }
  }
}

TEST_P(WindowLayouts, ThatDoNotFitChangeNothing) {
  auto window = make_window(10);
  auto epoch = window.lock(next, Lock::exclusive);
  const Words ones(10, 1);
  const Layout three = Layout::strided<Word>(3, 1, 4);
  EXPECT_ERROR_NAMING(invalid_argument, "24", epoch.put({0, three}, ones));
  EXPECT_ERROR_NAMING(invalid_argument, "72", epoch.put(0, {std::span(ones).first(8), three}));
  EXPECT_ERROR_NAMING(
      invalid_argument, "elements",
      epoch.accumulate({0, Layout::strided<char>(2, 4, 9)}, {ones.data(), 1}, Reduction::sum));
  const auto overrun = [&] {
    epoch.put({2, three}, {ones.data(), 3});
    epoch.flush();
  };
  EXPECT_TRUE(fails_with(GetParam() == Flavour::dynamic ? Errc::not_attached : Errc::out_of_range,
                         "", overrun));
  epoch.unlock();
  world.barrier();
  EXPECT_EQ(std::ranges::count(window.local(), 0), 10);
}

}  // namespace
}  // namespace oriel::test
