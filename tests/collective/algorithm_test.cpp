// Every collective's results, steps and bytes, for up to 1,024 ranks on hosts of many shapes.
#include <bit>
#include <cmath>

#include "recovery/first_release_plans.hpp"
#include "tests/collective/trial.hpp"

namespace oriel::simulation {
namespace {

int log_of(std::size_t count) { return static_cast<int>(std::bit_width(count - 1)); }
int ranks_of(const Hosts& hosts) { return static_cast<int>(hosts.size()); }

constexpr std::size_t long_words = 1024;

TEST(EveryCollective, AgreesWithASerialModel) {
  std::vector<Hosts> shapes{filled_in_turn(4, 2),
                            filled_in_turn(12, 3),
                            filled_in_turn(7, 3),
                            dealt_out(6, 3),
                            dealt_out(8, 3),
                            {0, 1, 1, 1, 2},
                            {0, 1, 0}};
  for (const int ranks : {1, 2, 3, 4, 5, 6, 7, 8, 13}) shapes.push_back(one_host(ranks));
  for (const Hosts& hosts : shapes) {
    SCOPED_TRACE(::testing::PrintToString(hosts));
    ScheduleSimulator simulator(hosts);
    const int ranks = ranks_of(hosts);
    for (const Form& form : all_forms()) {
      const bool has_root =
          form.is_one_of({Kind::broadcast, Kind::gather, Kind::scatter, Kind::reduce});
      for (Rank root = 0; root < (has_root ? ranks : 1); ++root) {
        for (const std::size_t words : {0, 1, 7, 200, 1501}) {
          Trial(form, ranks, root, words).check_results(simulator);
        }
      }
    }
  }
}

TEST(EveryCollective, AgreesWithItAmongMoreRanksThanAreServedAtOnce) {
  for (const Hosts& hosts : {one_host(37), dealt_out(36, 4)}) {
    ScheduleSimulator simulator(hosts);
    for (const Form& form : all_forms())
      Trial(form, ranks_of(hosts), 20, 257).check_results(simulator);
  }
}

TEST(AReduction, OfManyMegabytesGoesInSlices) {
  ScheduleSimulator simulator(one_host(5));
  for (const Kind kind : {Kind::reduce, Kind::allreduce})
    Trial({kind}, 5, 3, 250'001).check_results(simulator);
}

// It has more segments than ranks, so the root sends and receives in the same steps.
TEST(AReduction, InRankOrderToAMiddleRootKeepsItsPipelineFull) {
  ScheduleSimulator simulator(one_host(5));
  const auto steps_to = [&](Rank root) {
    Trial trial({Kind::reduce, false, true}, 5, root, 50'001);
    trial.check_results(simulator);
    return trial.cost(simulator).steps;
  };
  EXPECT_EQ(steps_to(2), steps_to(0) + 1);
}

// Among them are NaNs that differ, of which a sum keeps one.
TEST(AnAllreduce, GivesEveryRankTheSameBits) {
  for (const Hosts& hosts :
       {one_host(2), one_host(7), one_host(8), filled_in_turn(9, 3), dealt_out(7, 2)}) {
    ScheduleSimulator simulator(hosts);
    for (const std::size_t count : {3, 1000, 20'001}) {
      std::vector<std::vector<double>> memory(hosts.size());
      std::vector<Arguments> calls;
      for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
        memory[rank].resize(rank);  // so that each is aligned in another way
        for (std::size_t i = 0; i < count; ++i) {
          memory[rank].push_back(i % 3 == 0 ? std::bit_cast<double>(~Word{rank})
                                            : std::tan(double(rank * count + i)));
        }
        calls.push_back({Kind::allreduce,
                         0,
                         {},
                         std::span(memory[rank]).last(count),
                         {datatype::Element::f64, Reduction::sum, sizeof(double)}});
      }
      ASSERT_TRUE(simulator.run(calls));
      for (const Arguments& call : calls)
        EXPECT_TRUE(std::ranges::equal(call.output.bytes(), calls[0].output.bytes()));
    }
  }
}

TEST(AShortCollective, TakesALogarithmicNumberOfStepsAndMessages) {
  for (const int ranks : {2, 3, 5, 8, 31, 100, 513, 1023, 1024}) {
    ScheduleSimulator simulator(one_host(ranks));
    for (const Form& form : all_forms()) {
      Trial trial(form, ranks, ranks / 3, 1);
      const auto cost = trial.cost(simulator);
      // Up to two more steps bring in the odd ranks, or move a result to its place. An allreduce of
      // a word for each rank is no longer eager among the most ranks, and then takes two passes.
      const bool is_eager = form.kind != Kind::allreduce || trial.total_bytes() <= eager_limit;
      EXPECT_LE(cost.steps, (is_eager ? 1 : 2) * log_of(ranks) + 2) << trial.name();
      for (const auto& traffic : cost.of_ranks)
        ASSERT_LE(traffic.messages_received, 2U * log_of(ranks)) << trial.name();
    }
  }
}

// One more word for each rank would make the data long.
TEST(AShortCollective, DoesSoUpToTheLongestThatIsShort) {
  for (const int ranks : {3, 5, 31, 100, 257}) {
    ScheduleSimulator simulator(one_host(ranks));
    const std::size_t shortest_long = std::max<std::size_t>(eager_limit + 1, 2048UL * ranks);
    for (const Form& form : all_forms()) {
      if (form.kind == Kind::alltoall) continue;  // it has limits of its own
      const std::size_t words = (shortest_long - 1) / Trial(form, ranks, 0, 1).total_bytes();
      Trial trial(form, ranks, ranks / 3, words);
      const auto cost = trial.cost(simulator);
      EXPECT_LE(cost.steps, 2 * log_of(ranks) + 2) << trial.name();
      for (const auto& traffic : cost.of_ranks)
        ASSERT_LE(traffic.messages_received, 4U * log_of(ranks)) << trial.name();
    }
  }
}

// With counts, every fourth block has three times the words. One of those is the rank's own.
TEST(AnAllToAll, IsLogarithmicForBlocksOfUpTo256BytesOrWithCounts120AndThenPairwise) {
  constexpr int ranks = 100;
  ScheduleSimulator simulator(one_host(ranks));
  const auto messages = [&](bool has_counts, std::size_t words) {
    Trial trial({Kind::alltoall, has_counts}, ranks, 0, words);
    return static_cast<int>(trial.cost(simulator).of_ranks.at(1).messages_received);
  };
  EXPECT_EQ(messages(false, 256 / sizeof(Word)), log_of(ranks));
  EXPECT_EQ(messages(false, 256 / sizeof(Word) + 1), ranks - 1);
  EXPECT_EQ(messages(true, 120 / sizeof(Word) / 3), log_of(ranks));
  EXPECT_EQ(messages(true, 120 / sizeof(Word) / 3 + 1), log_of(ranks) + ranks / 4 - 1);
}

TEST(AnAllreduce, IsOneExchangeInEachRoundUpTo8KiBOrForTwoRanks64) {
  for (const int ranks : {2, 4, 64}) {
    ScheduleSimulator simulator(one_host(ranks));
    const auto steps = [&](std::size_t words) {
      return Trial({Kind::allreduce}, ranks, 0, words).cost(simulator).steps;
    };
    const std::size_t most = (ranks == 2 ? 8 : 1) * long_words / ranks;
    EXPECT_EQ(steps(1), log_of(ranks));
    EXPECT_EQ(steps(most), log_of(ranks));
    EXPECT_EQ(steps(most + 1), 2 * log_of(ranks));
  }
}

// The data is only just long, which is the worst case. An `alltoallv` needs longer blocks, to pay
// for passing their sizes on.
void expect_least_bytes(const Hosts& hosts) {
  ScheduleSimulator simulator(hosts);
  const int ranks = ranks_of(hosts);
  for (const Form& form : all_forms()) {
    const bool passes_sizes = form.has_counts && form.kind == Kind::alltoall;
    const std::size_t words = std::max<std::size_t>(256, long_words / ranks + 1);
    Trial trial(form, ranks, ranks / 3, passes_sizes ? long_words : words);
    const auto cost = trial.cost(simulator);
    for (Rank rank = 0; rank < std::ssize(cost.of_ranks); ++rank) {
      ASSERT_LE(std::max(cost.of_ranks[rank].sent, cost.of_ranks[rank].received),
                trial.least_bytes(rank) * 11 / 10)
          << trial.name() << ", at rank " << rank;
    }
  }
}

TEST(ALongCollective, MovesWithinATenthOfTheLeastBytesAtEachRank) {
  for (const int ranks : {2, 3, 4, 5, 7, 16, 33, 255, 1023, 1024})
    expect_least_bytes(one_host(ranks));
}

TEST(ALongCollective, DoesSoAcrossHostsToo) {
  for (const Hosts& hosts : {filled_in_turn(3, 2), filled_in_turn(8, 4), dealt_out(15, 5),
                             dealt_out(101, 7), filled_in_turn(256, 16)}) {
    expect_least_bytes(hosts);
  }
}

// In one level, a host would take about as many messages for each of its ranks.
TEST(AShortCollective, EntersEachHostALogarithmicNumberOfTimes) {
  for (const Hosts& hosts : {filled_in_turn(16, 8), filled_in_turn(99, 10), dealt_out(60, 5),
                             filled_in_turn(1024, 32)}) {
    ScheduleSimulator simulator(hosts);
    const int ranks = ranks_of(hosts);
    const bool is_in_order = std::ranges::is_sorted(hosts);
    const auto each = static_cast<std::size_t>(std::ranges::count(hosts, 0));
    for (const Form& form : all_forms()) {
      const bool needs_order =
          form.is_ordered || form.is_one_of({Kind::scan, Kind::exclusive_scan});
      const bool needs_equal_hosts = form.kind == Kind::alltoall;
      if ((needs_order && !is_in_order) || (needs_equal_hosts && ranks % each != 0)) continue;
      Trial trial(form, ranks, ranks / 3, 1);
      const auto cost = trial.cost(simulator);
      EXPECT_LE(cost.steps, 2 * log_of(ranks) + 3) << trial.name();
      const std::size_t rounds = log_of(cost.of_hosts.size());
      for (const auto& traffic : cost.of_hosts) {
        ASSERT_LE(traffic.messages_received, needs_equal_hosts ? rounds * each : 4 * rounds)
            << trial.name();
      }
    }
  }
}

TEST(ALongCollective, BringsItsDataToEachHostOnce) {
  using enum Arguments::Kind;
  for (const Hosts& hosts :
       {filled_in_turn(8, 4), dealt_out(15, 5), dealt_out(23, 4), filled_in_turn(256, 16)}) {
    ScheduleSimulator simulator(hosts);
    const int ranks = ranks_of(hosts);
    const auto each = static_cast<std::size_t>(std::ranges::count(hosts, 0));
    for (const Kind kind : {broadcast, reduce, allgather, reduce_scatter, allreduce}) {
      Trial trial({kind}, ranks, ranks / 3, long_words);
      const auto cost = trial.cost(simulator);
      // On equal hosts, none takes in the blocks that its own ranks have.
      const bool is_spared = ranks % each == 0 && kind != broadcast && kind != reduce;
      const std::size_t once = trial.total_bytes() / ranks * (ranks - (is_spared ? each : 0));
      for (const auto& traffic : cost.of_hosts)
        ASSERT_LE(traffic.received, kind == allreduce ? 2 * once : once) << trial.name();
    }
  }
}

// The stored job of tests/recovery has only two ranks, for which most algorithms are alike.
TEST(TheFirstReleasesCollectives, HaveTheMessagesThatItsLogsHold) {
  Words words(6 * long_words);
  const auto messages_of = [&](Rank rank, const Arguments& call) {
    collective::Schedule schedule;
    EXPECT_TRUE(recovery::plan_as_first_release(schedule, {rank, 6}, call));
    std::string messages;
    for (const collective::Action& action : schedule.actions()) {
      const bool is_send = action.kind == collective::Action::Kind::send;
      if (!is_send && action.kind != collective::Action::Kind::receive) continue;
      messages += fmt::format("{} {} {}, ", action.size / sizeof(Word) / long_words,
                              is_send ? "to" : "from", action.peer);
    }
    return messages;
  };
  EXPECT_EQ(messages_of(1, {Kind::barrier}),
            "0 from 0, 0 to 2, 0 from 5, 0 to 3, 0 from 3, 0 to 5, ");
  EXPECT_EQ(messages_of(3, {Kind::broadcast, 3, {}, words}), "6 to 1, 6 to 5, 6 to 4, ");
  EXPECT_EQ(messages_of(1, {Kind::broadcast, 3, {}, words}), "6 from 3, 6 to 2, ");
  EXPECT_EQ(messages_of(4, {Kind::allreduce, 0, {}, words}),
            "6 from 5, 6 to 0, 6 from 0, 6 to 5, ");
  EXPECT_EQ(messages_of(0, {Kind::allreduce, 0, {}, words}),
            "6 from 1, 6 from 2, 6 from 4, 6 to 4, 6 to 2, 6 to 1, ");
  EXPECT_EQ(messages_of(4, {Kind::allgather, 0, std::span(words).first(long_words), words}),
            "1 from 5, 1 to 3, 2 from 0, 2 to 2, 2 from 2, 2 to 0, ");
}

}  // namespace
}  // namespace oriel::simulation
