// The results of each collective, and its bad arguments.
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "../harness.hpp"
#include "../reduction_model.hpp"

namespace oriel::test {
namespace {

class Collectives : public Job {};

constexpr std::array<std::size_t, 6> block_sizes{0, 1, 1473, eager_limit, eager_limit + 1, 100'003};

TEST_F(Collectives, EveryRankHasThePlaceThatItWasLaunchedWith) {
  EXPECT_EQ(me, launched_rank());
  EXPECT_EQ(world.allreduce(1, Reduction::sum), ranks);
  EXPECT_EQ(world.allreduce(me, Reduction::max), ranks - 1);
}

TEST_F(Collectives, NoRankLeavesABarrierBeforeAllHaveCome) {
  auto arrivals = Window<Word>::allocate(world, 1);
  auto counter = arrivals.lock(0, Lock::shared);
  for (Word round = 1; round <= 25; ++round) {
    counter.fetch_add(0, 1);
    world.barrier();
    ASSERT_GE(counter.fetch_add(0, 0), round * ranks);
  }
}

// A call that is like the one before it runs the same schedule again.
TEST_F(Collectives, ARepeatedCallUsesItsOwnBuffersValuesAndFunction) {
  std::array<std::array<Word, 3>, 2> buffers{};
  for (Word round = 0; round < 300; ++round) {
    std::array<Word, 3>& values = buffers[round / 3 % 2];
    values.fill(round);
    world.allreduce(values, [round](Word left, Word right) { return left + right + round; });
    ASSERT_EQ(values[2], round * (2 * ranks - 1));
  }
}

TEST_F(Collectives, BroadcastCopiesFromAnyRoot) {
  for (Rank root = 0; root < ranks; ++root) {
    for (const std::size_t size : block_sizes) {
      Bytes data = pattern(size, size + me);
      world.broadcast(root, data);
      EXPECT_TRUE(same(data, pattern(size, size + root))) << "root " << root;
    }
  }
}

TEST_F(Collectives, AllgatherFillsInRankOrderAlsoInPlace) {
  for (const bool in_place : {false, true}) {
    for (const std::size_t size : block_sizes) {
      Bytes all(size * ranks);
      Bytes apart(size);
      const auto mine = in_place ? std::span(all).subspan(me * size, size) : std::span(apart);
      fill(mine, me);
      world.allgather(mine, all);
      for (Rank rank = 0; rank < ranks; ++rank) {
        EXPECT_TRUE(same(std::span(all).subspan(rank * size, size), pattern(size, rank)));
      }
    }
  }
}

TEST_F(Collectives, AllgatherTakesItsInputFromAnotherRanksPlace) {
  std::vector<Rank> all(ranks, -1);
  all[next] = me;
  world.allgather(std::span(&all[next], 1), all);
  for (Rank rank = 0; rank < ranks; ++rank) EXPECT_EQ(all[rank], rank);
}

TEST_F(Collectives, AllreduceAgreesWithASerialModel) {
  for_each_number([&]<class T>(T, const char* type) {
    for (const Reduction reduction : combining_reductions<T>()) {
      auto expected = sample_values<T>(0);
      // The logical reductions give 0 or 1 even where there is nothing to combine with.
      if (reduction >= Reduction::logical_and) {
        expected = reduced(expected, expected, Reduction::logical_or);
      }
      for (Rank rank = 1; rank < ranks; ++rank) {
        expected = reduced(expected, sample_values<T>(rank), reduction);
      }
      auto values = sample_values<T>(me);
      world.allreduce(values, reduction);
      expect_as_modelled(values == expected, type, reduction, "allreduce");
    }
  });
}

TEST_F(Collectives, AllreduceTakesWideComplexAndBooleanElements) {
  const int total = ranks * (ranks - 1) / 2;
  EXPECT_EQ(world.allreduce(me + 0x1p60L, Reduction::max), ranks - 1 + 0x1p60L);
  EXPECT_EQ(world.allreduce(std::complex<double>(me, 1), Reduction::sum),
            std::complex<double>(total, ranks));
  const std::array<std::complex<float>, 4> powers_of_i{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
  EXPECT_EQ(world.allreduce(powers_of_i[1], Reduction::product), powers_of_i[ranks % 4]);
  EXPECT_EQ(world.allreduce(me == 0, Reduction::logical_and), ranks == 1);
  EXPECT_TRUE(world.allreduce(me == ranks - 1, Reduction::logical_or));
  EXPECT_EQ(world.allreduce(true, Reduction::logical_xor), ranks % 2 == 1);
}

TEST_F(Collectives, AllreduceLocatesAnExtremeAndTakesTheLowerIndexOnATie) {
  const Located<double> mine{-2.5 * me, me};
  EXPECT_EQ(world.allreduce(mine, Reduction::min_loc), (Located{-2.5 * (ranks - 1), ranks - 1}));
  EXPECT_EQ(world.allreduce(mine, Reduction::max_loc), (Located{0.0, 0}));
  EXPECT_EQ(world.allreduce(Located<short>{7, 100 - me}, Reduction::max_loc),
            (Located<short>{7, 101 - ranks}));
}

TEST_F(Collectives, AllreduceTakesNoElementsOrMany) {
  for (const std::size_t count : {0, 50'001}) {
    std::vector<Word> values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = i + me;
    world.allreduce(values, Reduction::sum);
    for (std::size_t i = 0; i < count; ++i) {
      ASSERT_EQ(values[i], i * ranks + ranks * (ranks - 1) / 2);
    }
  }
}

TEST_F(Collectives, AllreduceGivesEveryRankTheSameBitsDespiteRounding) {
  std::vector<double> values(200);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<double>(std::bit_cast<std::int64_t>(scramble(me, i))) / 3e7;
  }
  world.allreduce(values, Reduction::sum);
  std::vector<double> at_root = values;
  world.broadcast(0, at_root);
  EXPECT_EQ(values, at_root);
}

/// Runs each call in its blocking form, or through a request.
#define IN_EITHER_FORM(is_async, call, ...) \
  (is_async) ? void(world.call##_async(__VA_ARGS__).wait()) : world.call(__VA_ARGS__)

TEST_F(Collectives, MoveEqualBlocks) {
  for (const std::size_t size : {0, 3, 9001}) {
    const bool is_async = size != 3;
    const Rank root = ranks / 2;
    const auto block = [&](Bytes& all, Rank rank) {
      return std::span(all).subspan(rank * size, size);
    };
    Bytes mine = pattern(size, me);
    Bytes all(me == root ? size * ranks : 0);
    IN_EITHER_FORM(is_async, gather, root, mine, all);
    for (Rank rank = 0; me == root && rank < ranks; ++rank)
      EXPECT_TRUE(same(block(all, rank), pattern(size, rank)));
    scribble(mine);
    IN_EITHER_FORM(is_async, scatter, root, all, mine);
    EXPECT_TRUE(same(mine, pattern(size, me)));

    all.resize(size * ranks);
    for (Rank rank = 0; rank < ranks; ++rank) fill(block(all, rank), me * ranks + rank);
    IN_EITHER_FORM(is_async, alltoall, all, all);
    for (Rank rank = 0; rank < ranks; ++rank)
      EXPECT_TRUE(same(block(all, rank), pattern(size, rank * ranks + me)));
  }
}

// Rank r's block is r times `each` copies of r.
TEST_F(Collectives, MoveBlocksWithACountForEachRank) {
  for (const std::size_t each : {2, 3000}) {
    const bool is_async = each != 2;
    using Ranks = std::vector<Rank>;
    std::vector<std::size_t> counts(ranks);
    Ranks expected;
    for (Rank rank = 0; rank < ranks; ++rank)
      expected.insert(expected.end(), counts[rank] = rank * each, rank);
    const Ranks mine(counts[me], me);
    Ranks all(expected.size());
    IN_EITHER_FORM(is_async, gatherv, 0, mine, all, counts);
    EXPECT_TRUE(all == (me == 0 ? expected : Ranks(all.size())));
    Ranks block(mine.size());
    IN_EITHER_FORM(is_async, scatterv, 0, all, block, counts);
    EXPECT_TRUE(block == mine);
    IN_EITHER_FORM(is_async, allgatherv, mine, all, counts);
    EXPECT_TRUE(all == expected);
    IN_EITHER_FORM(is_async, reduce_scatterv, all, block, counts, Reduction::sum);
    EXPECT_TRUE(block == Ranks(mine.size(), me * ranks));
    Ranks incoming(mine.size() * ranks);
    IN_EITHER_FORM(is_async, alltoallv, all, incoming, counts, std::vector(ranks, counts[me]));
    EXPECT_TRUE(incoming == Ranks(incoming.size(), me));
  }
}

TEST_F(Collectives, TheProgramsOwnReductionGetsItsOperandsInRankOrder) {
  struct Span {
    bool operator==(const Span&) const = default;
    Rank first, end, gaps;
  };
  Rank penalty = 1;  // not a constant, so that the function has state
  const auto join = [&penalty](const Span& left, const Span& right) {
    return Span{left.first, right.end,
                left.gaps + right.gaps + (left.end != right.first ? penalty : 0)};
  };
  for (const std::size_t count : {1, 3001}) {
    const bool is_async = count != 1;
    const std::vector own(count, Span{me, me + 1, 0});
    const auto up_to = [&](Rank end) { return std::vector(count, Span{0, end, 0}); };
    auto values = own;
    IN_EITHER_FORM(is_async, reduce, ranks / 2, values, join);
    EXPECT_TRUE(values == (me == ranks / 2 ? up_to(ranks) : own));
    IN_EITHER_FORM(is_async, allreduce, values = own, join);
    EXPECT_TRUE(values == up_to(ranks));
    IN_EITHER_FORM(is_async, scan, values = own, join);
    EXPECT_TRUE(values == up_to(me + 1));
    IN_EITHER_FORM(is_async, exclusive_scan, values = own, join);
    EXPECT_TRUE(values == (me == 0 ? own : up_to(me)));
    const std::vector for_all(count * ranks, own[0]);
    IN_EITHER_FORM(is_async, reduce_scatter, for_all, values, join);
    EXPECT_TRUE(values == up_to(ranks));
  }
}

TEST_F(Collectives, ScansAndReduceTakeOneNumberAndRankZeroStartsFromTheIdentity) {
  EXPECT_EQ(world.reduce(0, 2, Reduction::sum), me == 0 ? 2 * ranks : 2);
  EXPECT_EQ(world.scan(2, Reduction::sum), 2 * (me + 1));
  EXPECT_EQ(world.scan(7, Reduction::logical_and), 1);
  EXPECT_EQ(world.exclusive_scan(2, Reduction::sum), 2 * me);
  EXPECT_EQ(world.exclusive_scan(2.0, Reduction::product), 1 << me);
  EXPECT_EQ(world.exclusive_scan(short{5}, Reduction::bit_and), me == 0 ? -1 : 5);
  EXPECT_EQ(world.exclusive_scan(me, Reduction::min),
            me == 0 ? std::numeric_limits<Rank>::max() : 0);
  const Located<float> none{-std::numeric_limits<float>::infinity(),
                            std::numeric_limits<int>::max()};
  EXPECT_EQ(world.exclusive_scan(Located{1.0F, me}, Reduction::max_loc),
            me == 0 ? none : (Located{1.0F, 0}));
}

TEST_F(Collectives, BadArgumentsAreRefusedAndTheGroupGoesOn) {
  std::array<Word, 1> word{7};
  std::vector<Word> too_long(ranks + 1);
  EXPECT_ERROR(unsupported_reduction, world.allreduce(word, Reduction::replace));
  EXPECT_ERROR(unsupported_reduction, world.allreduce(word, Reduction::no_op));
  EXPECT_ERROR(unsupported_reduction, world.allreduce(1.0, Reduction::bit_or));
  EXPECT_ERROR(unsupported_reduction, world.allreduce(1.0F, Reduction::logical_and));
  EXPECT_ERROR(unsupported_reduction, world.allreduce(word, Reduction::min_loc));
  EXPECT_ERROR(unsupported_reduction, world.allreduce(true, Reduction::sum));
  EXPECT_ERROR(unsupported_reduction, world.allreduce(std::complex<float>(), Reduction::min));
  EXPECT_ERROR(unsupported_reduction, world.allreduce(Located{1, 2}, Reduction::sum));
  EXPECT_ERROR_NAMING(invalid_rank, "4711", world.broadcast(4711, word));
  EXPECT_ERROR(invalid_rank, world.broadcast(any_source, word));
  EXPECT_ERROR(invalid_argument, world.allgather(word, std::span(too_long).first(ranks - 1)));
  EXPECT_ERROR(invalid_argument, world.allgather(word, too_long));
  const std::vector<std::size_t> ones(ranks, 1);
  const std::span fitting = std::span(too_long).first(ranks);
  EXPECT_ERROR_NAMING(invalid_rank, "gather to rank", world.gather_async(ranks, word, fitting));
  EXPECT_ERROR(unsupported_reduction, world.scan_async(word, Reduction::replace));
  EXPECT_ERROR_NAMING(invalid_argument, "blocks of all", world.scatter(me, too_long, word));
  EXPECT_ERROR(invalid_argument, world.reduce_scatter(too_long, word, Reduction::sum));
  EXPECT_ERROR(invalid_argument, world.alltoall(fitting, too_long));
  EXPECT_ERROR_NAMING(invalid_argument, "a count for each", world.allgatherv(word, fitting, {}));
  EXPECT_ERROR_NAMING(invalid_argument, "this rank's block",
                      world.gatherv(0, too_long, fitting, ones));
  EXPECT_ERROR_NAMING(invalid_argument, "outgoing", world.alltoallv(too_long, fitting, ones, ones));
  EXPECT_ERROR_NAMING(invalid_argument, "add up to more",
                      world.allgatherv(word, fitting, std::vector(ranks, ~std::size_t{0})));
  EXPECT_EQ(world.allreduce(word[0], Reduction::sum), Word{7} * ranks);
}

TEST_F(Collectives, NeverMatchTheProgramsWildcardReceives) {
  Word word = 0;
  Request receive = world.receive_async(any_source, any_tag, std::span(&word, 1));
  Bytes data = pattern(100, me);
  world.broadcast(0, data);
  EXPECT_EQ(world.allreduce(1, Reduction::sum), ranks);
  Window<Word>::allocate(world, 1).free();
  EXPECT_FALSE(receive.test());
  world.barrier();
  send_word(world, next, 1, 7);
  receive.wait();
  EXPECT_EQ(word, 7U);
}

}  // namespace
}  // namespace oriel::test
