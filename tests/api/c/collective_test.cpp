// Each collective from C, blocking and through a request.
#include <numeric>

#include "job.hpp"

namespace oriel::test {
namespace {

/// Makes the call in the form that the test's parameter says.
#define EXPECT_COLLECTIVE(name, ...)                        \
  if (oriel_request request{}; GetParam()) {                \
    EXPECT_OK(oriel_##name##_async(__VA_ARGS__, &request)); \
    EXPECT_OK(oriel_wait(&request, nullptr, forever));      \
  } else {                                                  \
    EXPECT_OK(oriel_##name(__VA_ARGS__, forever));          \
  }

class CCollectives : public CJob, public ::testing::WithParamInterface<bool> {
 protected:
  static Words counting(std::size_t count, Word first = 0) {
    Words words(count);
    std::iota(words.begin(), words.end(), first);
    return words;
  }

  static constexpr std::size_t one = sizeof(Word);
  const int last = ranks - 1;
  const Word own = me;
};
INSTANTIATE_TEST_SUITE_P(, CCollectives, ::testing::Bool(),
                         [](const auto& form) { return form.param ? "async" : "blocking"; });

TEST_P(CCollectives, MoveEqualBlocks) {
  EXPECT_COLLECTIVE(barrier, group);
  Word word = own;
  EXPECT_COLLECTIVE(broadcast, group, last, &word, one);
  EXPECT_EQ(word, Word(last));

  Words all(me == last ? ranks : 0);
  EXPECT_COLLECTIVE(gather, group, last, &own, one, all.data());
  EXPECT_EQ(all, counting(all.size()));
  EXPECT_COLLECTIVE(scatter, group, last, all.data(), &word, one);
  EXPECT_EQ(word, own);

  all.assign(ranks, 0);
  EXPECT_COLLECTIVE(allgather, group, &own, one, all.data());
  EXPECT_EQ(all, counting(ranks));
  all = counting(ranks, own);
  Words incoming(ranks);
  EXPECT_COLLECTIVE(alltoall, group, all.data(), one, incoming.data());
  EXPECT_EQ(incoming, all);
}

// Rank r has r words.
TEST_P(CCollectives, MoveBlocksOfAnySize) {
  std::vector<std::size_t> sizes(ranks);
  Words expected;
  for (int rank = 0; rank < ranks; ++rank) {
    sizes[rank] = rank * one;
    expected.insert(expected.end(), rank, rank);
  }
  const Words mine(me, own);
  Words all(me == 0 ? expected.size() : 0);
  EXPECT_COLLECTIVE(gatherv, group, 0, mine.data(), all.data(), sizes.data());
  EXPECT_EQ(all, me == 0 ? expected : Words());
  Words block(me);
  EXPECT_COLLECTIVE(scatterv, group, 0, all.data(), block.data(), sizes.data());
  EXPECT_EQ(block, mine);
  all.assign(expected.size(), 0);
  EXPECT_COLLECTIVE(allgatherv, group, mine.data(), all.data(), sizes.data());
  EXPECT_EQ(all, expected);
  EXPECT_COLLECTIVE(reduce_scatterv, group, all.data(), block.data(), sizes.data(), ORIEL_UINT64,
                    ORIEL_SUM);
  EXPECT_EQ(block, Words(me, own * ranks));

  const std::vector<std::size_t> from_each(ranks, sizes[me]);
  Words incoming(own * ranks);
  EXPECT_COLLECTIVE(alltoallv, group, all.data(), incoming.data(), sizes.data(), from_each.data());
  EXPECT_EQ(incoming, Words(incoming.size(), own));
}

TEST_P(CCollectives, Reduce) {
  Word word = 1;
  EXPECT_COLLECTIVE(reduce, group, last, &word, one, ORIEL_UINT64, ORIEL_SUM);
  EXPECT_EQ(word, Word(me == last ? ranks : 1));
  word = 1;
  EXPECT_COLLECTIVE(scan, group, &word, one, ORIEL_UINT64, ORIEL_SUM);
  EXPECT_EQ(word, own + 1);
  EXPECT_COLLECTIVE(exclusive_scan, group, &word, one, ORIEL_UINT64, ORIEL_MAX);
  EXPECT_EQ(word, own);
  const Words values = counting(ranks);
  EXPECT_COLLECTIVE(reduce_scatter, group, values.data(), &word, one, ORIEL_UINT64, ORIEL_SUM);
  EXPECT_EQ(word, own * ranks);
}

TEST_P(CCollectives, TakeTheProgramsOwnReduction) {
  static std::size_t kept_bytes = 2;  // of the left element; the right one gives the rest
  const oriel_combine splice = [](void* left, const void* right, std::size_t size, void* kept) {
    for (std::size_t at = 0; at < size; ++at) {
      if (at % 3 >= *static_cast<std::size_t*>(kept))
        static_cast<char*>(left)[at] = static_cast<const char*>(right)[at];
    }
  };
  int reduction = 0;
  EXPECT_OK(oriel_reduction_define(node, 3, splice, &kept_bytes, &reduction));
  Bytes values(6, static_cast<std::uint8_t>(me));
  EXPECT_COLLECTIVE(allreduce, group, values.data(), values.size(), 0, reduction);
  const auto high = static_cast<std::uint8_t>(last);
  EXPECT_EQ(values, (Bytes{0, 0, high, 0, 0, high}));

  EXPECT_CODE_NAMING(ORIEL_INVALID_ARGUMENT, "elements of 3",
                     oriel_scan(group, values.data(), 4, 0, reduction, forever));
  EXPECT_CODE_NAMING(ORIEL_INVALID_ARGUMENT, "reduction",
                     oriel_scan(group, values.data(), 3, 0, reduction + 1, forever));
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT, oriel_reduction_define(node, 0, splice, nullptr, &reduction));
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT,
              oriel_reduction_define(node, 3, nullptr, nullptr, &reduction));
  EXPECT_CODE_NAMING(ORIEL_INVALID_ARGUMENT, "sizes",
                     oriel_allgatherv(group, &own, values.data(), nullptr, forever));
}

}  // namespace
}  // namespace oriel::test
