// A job that has set no peer timeout: a host that is cut off is lost, and a stopped rank is not.
#include <gtest/gtest.h>

#include "dataplane/bootstrap/config.hpp"
#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using transport::Responder;

/// With a job's own defaults, on a clock that is coarse enough for minutes.
Plan default_job(Responder responder = Responder::engine) {
  const dataplane::Config config = dataplane::Config::from(
      {.progress = responder == Responder::engine ? "caller" : "caller,standby=off"});
  return {.connect_timeout = config.join_timeout,
          .liveness = config.liveness,
          .responder = responder,
          .step = 5ms};
}

/// Cuts rank 1's host off, and gives the outcome of `request` after 30 s.
Errc after_a_cut(Network& network, const match::Request& request) {
  network.remove(1);
  network.run_for(30s);
  return request.done ? request.error : Errc::would_block;
}

TEST(AHostThatIsCutOff, IsNoticedWithin30SecondsHoweverLongItsRankWasStoppedBefore) {
  for (const Responder responder : {Responder::engine, Responder::host}) {
    for (Duration stop = 0s; stop < 100s; stop += 11'100ms) {
      Network network(default_job(responder));
      network[1].answers_probes = true;
      network.connect();
      network[1].is_away = true;
      const match::Receive& waiting = network[0].messages().receive(1, 0, {});
      network.run_for(stop);
      ASSERT_FALSE(waiting.done);
      EXPECT_EQ(after_a_cut(network, waiting), Errc::peer_lost);
    }
  }
}

TEST(AHostThatIsCutOff, IsNoticedWithin30SecondsWhetherOrNotItHasAKernel) {
  for (const bool has_kernel : {false, true}) {
    for (Duration idle = 0s; idle < 20s; idle += 700ms) {
      Network network(default_job());
      network[1].answers_probes = has_kernel;
      network.connect();
      const match::Receive& waiting = network[0].messages().receive(1, 0, {});
      network.run_for(idle);
      EXPECT_EQ(after_a_cut(network, waiting), Errc::peer_lost);
    }
  }
}

TEST(AHostThatIsCutOff, IsNoticedWithin30SecondsIfItsRankHasNeverAnswered) {
  for (const Responder responder : {Responder::engine, Responder::host}) {
    Network network(default_job(responder));
    EXPECT_EQ(after_a_cut(network, network[0].messages().receive(1, 0, {})),
              Errc::peer_unreachable);
  }
}

TEST(AHostThatIsCutOff, IsNoticedWithin30SecondsForEachOfHundredsOfRanks) {
  constexpr Rank ranks = 600;
  Plan plan = default_job();
  plan.ranks = ranks;
  plan.started = 1;
  plan.step = 20ms;
  Network network(plan);
  // A third of them open their connections just before the cut. The rest never do.
  for (Rank rank = 1; rank <= ranks / 3; ++rank) network.restart(rank);
  for (Rank rank = 1; rank <= ranks / 3; ++rank) network[0].endpoint().peers.connect(rank);
  network.run_for(1s);
  for (Rank rank = 1; rank < ranks; ++rank) {
    network.remove(rank);
    network[0].endpoint().peers.connect(rank);
  }
  network.run_for(30s);
  for (Rank rank = 1; rank < ranks; ++rank) {
    ASSERT_EQ(network[0].endpoint().peers.find(rank)->error(),
              rank <= ranks / 3 ? Errc::peer_lost : Errc::peer_unreachable)
        << rank;
  }
}

TEST(AHostThatIsCutOff, ForTenSecondsLosesNothing) {
  Network network(default_job());
  network.connect();
  network.run_for(7s);
  network.hook = [](const Frame& /*frame*/) { return Fate::drop; };
  rma::OriginEpoch& access = network.lock(0, 1);
  network.run_for(10s);
  network.hook = nullptr;
  EXPECT_EQ(network.unlock(access), success);
}

TEST(AStoppedRank, IsWaitedForWhileItsHostAnswers) {
  Network network(default_job());
  network[1].answers_probes = true;
  network.connect();
  network[1].is_away = true;
  rma::OriginEpoch& access = network.lock(0, 1);
  network.run_for(3min);
  network[1].is_away = false;
  EXPECT_EQ(network.unlock(access), success);
}

TEST(AStoppedRank, IsLostUnderAnExplicitTimeoutAlthoughItsHostAnswers) {
  Plan plan = default_job();
  plan.liveness = dataplane::Config::from({.peer_timeout = 5s}).liveness;
  Network network(plan);
  network[1].answers_probes = true;
  network.connect();
  network[1].is_away = true;
  const Time stop = network.now();
  EXPECT_EQ(network.unlock(network.lock(0, 1)), Errc::peer_lost);
  EXPECT_LE(network.now() - stop, 5s);
}

TEST(AHostThatIsCutOff, IsWaitedForUnderAnExplicitTimeoutOfZero) {
  Plan plan = default_job();
  plan.liveness = dataplane::Config::from({.peer_timeout = 0s}).liveness;
  Network network(plan);
  network.connect();
  EXPECT_EQ(after_a_cut(network, network[0].messages().receive(1, 0, {})), Errc::would_block);
}

TEST(ARankWithoutStandby, MayComputeForMinutesBeforeItsFirstAnswerIfItsHostAnswers) {
  Network network(default_job(Responder::host));
  network[1].answers_probes = network[1].is_away = true;
  rma::OriginEpoch& access = network.lock(0, 1);
  network.run_for(3min);
  network[1].is_away = false;
  EXPECT_EQ(network.unlock(access), success);
}

TEST(ARankWithoutStandby, MayComputeForMinutesWhereNothingAnswersForIt) {
  Network network(default_job(Responder::nothing));
  network[1].is_away = true;
  rma::OriginEpoch& access = network.lock(0, 1);
  network.run_for(50s);
  network[1].is_away = false;
  EXPECT_EQ(network.flush(access), success);
  network[1].is_away = true;
  network.run_for(3min);
  network[1].is_away = false;
  EXPECT_EQ(network.unlock(access), success);
}

TEST(ARankThatNeverAnswers, HasAllOfAJoinTimeoutThatWasRaised) {
  Plan plan = default_job();
  plan.connect_timeout = 2min;
  Network network(plan);
  network.remove(1);
  const Time start = network.now();
  EXPECT_EQ(network.wait(network[0].messages().receive(1, 0, {})), Errc::peer_unreachable);
  EXPECT_GE(network.now() - start, 2min);
}

// Its host may have a firewall that passes only ICMP.
TEST(ARankThatNeverAnswers, IsGivenUpAfterTheJoinTimeoutIfItsHostDoes) {
  Network network(default_job());
  network[1].answers_probes = network[1].is_away = true;
  const match::Receive& waiting = network[0].messages().receive(1, 0, {});
  network.run_for(59s);
  EXPECT_FALSE(waiting.done);
  network.run_for(2s);
  EXPECT_TRUE(waiting.done);
  EXPECT_EQ(waiting.error, Errc::peer_unreachable);
}

}  // namespace
}  // namespace oriel::simulation
