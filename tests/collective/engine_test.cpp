// Asynchronous collectives on real engines, which alone take their steps, over a simulated network.
#include <random>

#include "tests/collective/trial.hpp"
#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

class Engines {
 public:
  Engines(Plan plan, const Hosts& hosts) : network_(std::move(plan)) {
    for (Rank rank = 0; rank < std::ssize(hosts); ++rank) world_of(rank).set_hosts(hosts);
  }

  /// Whether every rank's call succeeds.
  bool run(std::span<const Arguments> calls) {
    std::vector<collective::Operation*> operations;
    for (Rank rank = 0; rank < std::ssize(calls); ++rank) {
      operations.push_back(&world_of(rank).enqueue(calls[rank]));
      world_of(rank).progress();
    }
    bool has_succeeded = true;
    for (collective::Operation* operation : operations) {
      has_succeeded = has_succeeded && network_.wait(*operation) == success;
      operation->give_up();
    }
    return has_succeeded;
  }

 private:
  collective::Group& world_of(Rank rank) { return network_[rank].endpoint().world; }

  Network network_;
};

TEST(EveryAsynchronousCollective, AgreesWithASerialModelOnAWireThatLosesAndReordersFrames) {
  for (const Hosts& hosts : {one_host(2), one_host(7), filled_in_turn(9, 3), dealt_out(5, 2)}) {
    SCOPED_TRACE(::testing::PrintToString(hosts));
    const int ranks = static_cast<int>(hosts.size());
    Engines engines({.ranks = ranks, .faults = {.drop = 0.02, .duplicate = 0.02, .reorder = 0.02}},
                    hosts);
    for (const Form& form : all_forms()) {
      for (const std::size_t words : {0, 3, 1100})
        Trial(form, ranks, ranks / 2, words).check_results(engines);
    }
  }
}

// At a random moment one rank dies, or gives its request up and frees its buffer. Each of the
// others has a barrier queued behind the collective, which cannot succeed.
TEST(AnAsynchronousCollective, EndsOnEveryOtherRankIfOneStopsMidway) {
  using enum Arguments::Kind;
  constexpr int ranks = 5;
  constexpr std::array kinds{broadcast, alltoall, reduce, allreduce, scan};
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto quitter = static_cast<Rank>(random() % ranks);
    const bool dies = seed % 2 == 0;
    const Kind kind = kinds[seed % kinds.size()];
    std::vector<Words> buffers(ranks, Words(ranks * (seed % 3 == 0 ? 1 : 2000)));
    Network network({.ranks = ranks, .liveness = {std::chrono::milliseconds(20)}});
    std::vector<collective::Operation*> operations;
    std::map<Rank, collective::Operation*> barriers;
    for (Rank rank = 0; rank < ranks; ++rank) {
      if (rank != quitter) network.connect(rank, quitter);
    }
    for (Rank rank = 0; rank < ranks; ++rank) {
      collective::Group& world = network[rank].endpoint().world;
      Arguments call{kind, 0, {}, buffers[rank], {datatype::Element::u64, Reduction::sum, 8}};
      if (kind == alltoall) call.input = buffers[rank];
      operations.push_back(&world.enqueue(call));
      if (rank != quitter) barriers[rank] = &world.enqueue({barrier});
      world.progress();
    }
    for (auto steps = random() % 40; steps > 0; --steps) network.step();
    if (dies) {
      network.remove(quitter);
    } else {
      // If the collective is over already, the barrier is given up before its first step.
      collective::Group& world = network[quitter].endpoint().world;
      (operations[quitter]->done ? world.enqueue({barrier}) : *operations[quitter]).give_up();
    }
    buffers[quitter] = Words();

    for (const auto& [rank, last] : barriers) {
      EXPECT_EQ(network.wait(*last), dies ? Errc::peer_lost : Errc::group_broken) << rank;
      EXPECT_TRUE(operations[rank]->done) << rank;
      EXPECT_EQ(last->runner().failed_rank(), dies ? quitter : any_source) << rank;
    }
  }
}

}  // namespace
}  // namespace oriel::simulation
