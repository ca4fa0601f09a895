// Barrier, broadcast, allgather and allreduce.
#include <array>
#include <bit>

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
