// Groups and their collectives.
#include <cstdlib>

#include "job.hpp"

namespace oriel::test {
namespace {

using Groups = CJob;

TEST_F(Groups, TheWorldHasTheLaunchersRanksAndSurvivesBeingFreed) {
  oriel_group_free(group);
  EXPECT_EQ(oriel_group_rank(group), launched_rank());
  int job_rank = -1;
  EXPECT_OK(oriel_group_job_rank(group, next, &job_rank));
  EXPECT_EQ(job_rank, next);
  EXPECT_CODE(ORIEL_INVALID_RANK, oriel_group_job_rank(group, ranks, &job_rank));
  EXPECT_EQ(job_rank, next);
}

TEST_F(Groups, ADuplicateHasItsOwnMessages) {
  oriel_group* twin = nullptr;
  EXPECT_OK(oriel_group_duplicate(group, &twin, forever));
  EXPECT_EQ(oriel_group_rank(twin), me);
  EXPECT_EQ(oriel_group_size(twin), ranks);
  EXPECT_OK(oriel_send(group, next, 1, from(Word{10}), forever));
  EXPECT_OK(oriel_send(twin, next, 1, from(Word{20}), forever));
  Word word = 0;
  EXPECT_OK(oriel_receive(twin, previous, 1, into(word), nullptr, forever));
  EXPECT_EQ(word, 20U);
  EXPECT_OK(oriel_receive(group, previous, 1, into(word), nullptr, forever));
  EXPECT_EQ(word, 10U);
  oriel_group_free(twin);
}

TEST_F(Groups, ASplitGathersByColourAndOrdersByKey) {
  oriel_group* half = nullptr;
  EXPECT_OK(oriel_group_split(group, me % 2, -me, &half, forever));
  std::vector<int> expected;
  for (int rank = ranks - 1; rank >= 0; --rank) {
    if (rank % 2 == me % 2) expected.push_back(rank);
  }
  std::vector<int> members(oriel_group_size(half));
  EXPECT_OK(oriel_allgather(half, &me, sizeof me, members.data(), forever));
  EXPECT_EQ(members, expected);
  int job_rank = -1;
  EXPECT_OK(oriel_group_job_rank(half, 0, &job_rank));
  EXPECT_EQ(job_rank, expected[0]);
  oriel_group_free(half);
}

TEST_F(Groups, ASplitByHostJoinsTheRanksThatShareMemory) {
  const char* wire = std::getenv("ORIEL_WIRE");
  const bool shares_memory = wire == nullptr || std::string_view(wire) != "memif";
  oriel_group* host = nullptr;
  EXPECT_OK(oriel_group_split_by_host(group, &host, forever));
  EXPECT_EQ(oriel_group_size(host), shares_memory ? ranks : 1);
  oriel_group_free(host);
}

TEST_F(Groups, ABroadcastCopiesTheRootsData) {
  const int root = ranks - 1;
  Bytes data = pattern(rendezvous_size, me);
  EXPECT_OK(oriel_broadcast(group, root, data.data(), data.size(), forever));
  EXPECT_TRUE(same(data, pattern(rendezvous_size, root)));
}

TEST_F(Groups, AnAllreduceCombinesEachElement) {
  std::vector<double> values{1, me + 0.5};
  EXPECT_OK(
      oriel_allreduce(group, values.data(), 2 * sizeof(double), ORIEL_DOUBLE, ORIEL_SUM, forever));
  EXPECT_EQ(values, (std::vector<double>{1.0 * ranks, ranks * ranks / 2.0}));

  Located<float> best{static_cast<float>(-me), me};
  EXPECT_OK(
      oriel_allreduce(group, &best, sizeof best, ORIEL_LOCATED_FLOAT, ORIEL_MIN_LOC, forever));
  EXPECT_EQ(best.index, ranks - 1);
}

TEST_F(Groups, ARefusedCollectiveLeavesTheGroupInStep) {
  double value = 1;
  const auto reduce = [&](std::size_t size, int type, int reduction) {
    return oriel_allreduce(group, &value, size, type, reduction, forever);
  };
  EXPECT_CODE(ORIEL_UNSUPPORTED_REDUCTION, reduce(sizeof value, ORIEL_DOUBLE, ORIEL_BIT_OR));
  EXPECT_CODE(ORIEL_UNSUPPORTED_REDUCTION, reduce(sizeof value, ORIEL_DOUBLE, ORIEL_REPLACE));
  EXPECT_CODE_NAMING(ORIEL_INVALID_ARGUMENT, "in bytes", reduce(1, ORIEL_DOUBLE, ORIEL_SUM));
  EXPECT_CODE_NAMING(ORIEL_INVALID_ARGUMENT, "type", reduce(sizeof value, 99, ORIEL_SUM));
  EXPECT_CODE_NAMING(ORIEL_INVALID_ARGUMENT, "reduction", reduce(sizeof value, ORIEL_DOUBLE, -1));
  EXPECT_CODE(ORIEL_INVALID_RANK, oriel_broadcast(group, ranks, &value, sizeof value, forever));
  EXPECT_OK(reduce(sizeof value, ORIEL_DOUBLE, ORIEL_SUM));
  EXPECT_EQ(value, ranks);
}

}  // namespace
}  // namespace oriel::test
