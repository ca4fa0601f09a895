// Which targets a flush of all, and so a fence, visits.
#include <gtest/gtest.h>

#include "rma/sync/flush.hpp"
#include "tests/rma/epochs.hpp"

namespace oriel::simulation {
namespace {

using rma::Reach;

/// Rank 0 has written to all ranks in one epoch, and has flushed them.
class FlushOfAll : public testing::Test {
 public:
  static constexpr int ranks = 70;  // more than a word has bits

  void SetUp() override {
    epoch.prepare(network[0].endpoint().origin_side, ranks);
    epoch.begin(window, rma::LockKind::none);
    for (Rank rank = 0; rank < ranks; ++rank) write(rank, 1);
    ASSERT_EQ(to_visit(Reach::remote).size(), ranks);
    ASSERT_EQ(flush(Reach::local), success);
    ASSERT_EQ(flush(Reach::remote), success);
  }

  void write(Rank rank, std::uint64_t value) {
    rma::Epoch::Started started;
    const rma::Operation operation = put(std::as_bytes(std::span(&value, 1)));
    ASSERT_TRUE(network.run_until(
        [&] { return epoch.start(rank, operation, {}, this, false, started) == success; }));
  }
  Errc finish(rma::FlushAll& all) {
    Errc outcome = Errc::would_block;
    EXPECT_TRUE(
        network.run_until([&] { return (outcome = all.step(epoch)) != Errc::would_block; }));
    return outcome;
  }
  Errc flush(Reach reach) {
    rma::FlushAll all(detail::every_rank, reach, this);
    return finish(all);
  }
  std::vector<Rank> to_visit(Reach reach) {
    std::vector<Rank> targets;
    for (std::size_t at = epoch.next_unflushed(0, reach); at < epoch.origin_epochs().size();
         at = epoch.next_unflushed(at + 1, reach)) {
      targets.push_back(epoch.origin_epochs()[at]->target());
    }
    return targets;
  }

  Network network{{.ranks = ranks}};
  rma::Window window = window_of(network, ranks);
  rma::Epoch epoch;
};

TEST_F(FlushOfAll, VisitsOnlyTheRanksUsedSinceTheLastAndTheOneUsedBefore) {
  for (const Rank rank : {3, 65}) write(rank, 2);
  for (const Reach reach : {Reach::local, Reach::remote}) {
    EXPECT_EQ(to_visit(reach), (std::vector<Rank>{3, 65, ranks - 1}));
    EXPECT_EQ(flush(reach), success);
    EXPECT_EQ(to_visit(reach), std::vector<Rank>{65});
  }
  for (const Rank rank : {3, 65}) EXPECT_EQ(word_at(network[rank].window, 0), 2U);
}

TEST_F(FlushOfAll, CoversAPutThatTookTheFastPath) {
  const std::uint64_t value = 2;
  ASSERT_TRUE(epoch.start_eager(ranks - 1, put(std::as_bytes(std::span(&value, 1)))));
  write(3, 2);
  network[ranks - 1].is_away = true;
  rma::FlushAll all(detail::every_rank, Reach::remote, this);
  EXPECT_EQ(all.step(epoch), Errc::would_block);
  network.settle();
  EXPECT_EQ(all.step(epoch), Errc::would_block);
  network[ranks - 1].is_away = false;
  EXPECT_EQ(finish(all), success);
  EXPECT_EQ(word_at(network[ranks - 1].window, 0), value);
}

TEST_F(FlushOfAll, GoesOnAfterAnotherThreadsHasFinished) {
  write(3, 2);
  write(5, 2);
  rma::FlushAll first(detail::every_rank, Reach::remote, this);
  EXPECT_EQ(first.step(epoch), Errc::would_block);
  EXPECT_EQ(flush(Reach::remote), success);
  write(4, 3);
  EXPECT_EQ(finish(first), success);
  EXPECT_EQ(word_at(network[4].window, 0), 3U);
}

TEST_F(FlushOfAll, ReportsTheLossOfARankThatWasFlushedBefore) {
  network[0].endpoint().peers.connect(7).fail(Errc::peer_lost);
  network.step();
  for (int turn = 0; turn < 2; ++turn) {
    rma::FlushAll all(detail::every_rank, Reach::remote, this);
    EXPECT_EQ(finish(all), Errc::peer_lost);
    EXPECT_EQ(all.rank(), 7);
  }
}

}  // namespace
}  // namespace oriel::simulation
