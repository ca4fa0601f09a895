// Peers that vanish without a word, and peers that only seem to.
#include <gtest/gtest.h>

#include <numeric>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;

constexpr Duration peer_timeout = 250ms;
constexpr transport::LivenessConfig prompt{peer_timeout};

Errc state_of(Network& network, Rank from, Rank to) {
  return network[from].endpoint().peers.connect(to).error();
}

TEST(ASilentPeer, FailsWhatWaitsForItInTimeAndNothingElse) {
  Network network({.ranks = 3, .liveness = prompt});
  rma::OriginEpoch& access = network.lock(0, 1);
  ASSERT_EQ(network.flush(access), success);
  const match::Receive& waiting = network[2].messages().receive(1, 0, {});
  network.settle();
  network.remove(1);
  const Time death = network.now();

  EXPECT_EQ(network.unlock(access), Errc::peer_lost);
  EXPECT_GE(network.now() - death, peer_timeout / 2);
  EXPECT_EQ(network.wait(waiting), Errc::peer_lost);
  EXPECT_LE(network.now() - death, peer_timeout);
  EXPECT_EQ(network.unlock(network.lock(0, 2)), success);
}

TEST(ASilentPeer, IsFoundInTimeAmongHundreds) {
  constexpr Rank peers = 300;
  Network network({.ranks = peers + 1, .started = 1, .liveness = prompt});
  std::vector<Time> deaths(1);
  Rank lost = 0;
  const auto note_losses = [&] {
    while (lost + 1 < std::ssize(deaths) && network.now() - deaths[lost + 1] >= peer_timeout) {
      EXPECT_EQ(state_of(network, 0, ++lost), Errc::peer_lost);
    }
    return lost == peers;
  };
  for (Rank rank = 1; rank <= peers; ++rank, note_losses()) {
    network.restart(rank);
    network.connect(rank, 0);
    network.remove(rank);
    deaths.push_back(network.now());
  }
  EXPECT_TRUE(network.run_until(note_losses));
}

TEST(ASilentPeer, IsWaitedForWithoutATimeoutOrIfItSaidThatItMayBeSilent) {
  for (const transport::LivenessConfig liveness :
       {transport::LivenessConfig{}, {peer_timeout, false}}) {
    Network network({.liveness = liveness});
    network.connect();
    network[1].is_away = true;
    rma::OriginEpoch& access = network.lock(0, 1);
    network.run_for(3 * peer_timeout);
    network[1].is_away = false;
    EXPECT_EQ(network.unlock(access), success);
  }
}

TEST(ASilentPeer, ThatSaidThatItMayBeIsLostOnlyWithItsHost) {
  Network network({.liveness = {peer_timeout, false}});
  network[1].answers_probes = true;
  network.connect();
  network[1].is_away = true;
  const match::Receive& waiting = network[0].messages().receive(1, 0, {});
  network.run_for(3 * peer_timeout);
  ASSERT_FALSE(waiting.done);

  network.remove(1);
  const Time death = network.now();
  EXPECT_EQ(network.wait(waiting), Errc::peer_lost);
  EXPECT_LE(network.now() - death, peer_timeout);
}

TEST(AnIdlePeer, OutlivesHeavyLoss) {
  Network network({.faults = {.drop = 0.3}, .liveness = prompt});
  ASSERT_EQ(network.unlock(network.lock(0, 1)), success);
  network.run_for(4 * peer_timeout);
  EXPECT_EQ(network.unlock(network.lock(0, 1)), success);
}

TEST(AnIdlePeer, ThatKeepsMissingTheLastHelloIsAskedAsOftenAsAnyOther) {
  Network network({.connect_timeout = 10s, .liveness = prompt});
  int hellos = 0;
  network.hook = [&](const Frame& frame) {
    const bool is_hello = frame.from == 0 && frame.kind() == transport::FrameKind::hello;
    return is_hello && ++hellos > 1 && hellos < 25 ? Fate::drop : Fate::deliver;
  };
  EXPECT_EQ(network.unlock(network.lock(0, 1)), success);
}

TEST(AnIdlePeer, IsNotBlamedForThisSidesOwnAbsence) {
  Network network({.liveness = prompt});
  network.connect();
  network.hook = [](const Frame& /*frame*/) { return Fate::drop; };
  network.run_for(peer_timeout / 2);
  network.hook = nullptr;
  network[0].is_away = network[1].is_away = true;
  network.run_for(2 * peer_timeout);
  network[0].is_away = false;
  network.run_for(peer_timeout / 16);
  network[1].is_away = false;
  EXPECT_EQ(network.unlock(network.lock(0, 1)), success);
}

TEST(Bounces, EndAConnectionOnlyIfTheyQuoteTheTokenAndGoOn) {
  Network network;
  network.connect();
  const match::Send& send = network[0].messages().send(1, 0, {}, true);
  const auto bounce = [&](int frames, std::uint64_t forgery) {
    network.hook = [&network, frames, forgery](Frame frame) mutable {
      if (frame.from != 0 || frames-- <= 0) return Fate::deliver;
      frame.header().token = frame.header().token ^ forgery;
      std::copy_n(frame.bytes.begin(), sizeof(drivers::PortUnreachable),
                  network[0].port_unreachable.emplace().begin());
      return Fate::drop;
    };
    network[0].messages().send_detached(1, 1, {});
    network.run_for(900ms);
  };
  bounce(1000, std::uint64_t{1} << 40);
  bounce(1, 0);
  bounce(1, 0);
  EXPECT_FALSE(send.done);
  bounce(1000, 0);
  EXPECT_TRUE(send.done);
  EXPECT_EQ(send.error, Errc::peer_lost);
}

TEST(AWriterThatWasDeclaredDead, TearsThePartAndCanWriteNoMore) {
  Network network({.ranks = 3, .liveness = prompt});
  const Data late = pattern(8, 1);
  const Data early = pattern(8, 2);
  rma::OriginEpoch& writer = network.lock(1, 0, rma::LockKind::exclusive);
  ASSERT_EQ(network.flush(writer), success);
  network.hook = [](const Frame& frame) { return frame.from == 1 ? Fate::hold : Fate::deliver; };
  ASSERT_EQ(network.start(writer, put(late), 0), success);

  rma::OriginEpoch& next = network.lock(2, 0, rma::LockKind::exclusive);
  ASSERT_EQ(network.start(next, put(early), 8), success);
  EXPECT_EQ(network.unlock(next), Errc::owner_died);
  rma::OriginEpoch& repair = network.lock(2, 0, rma::LockKind::repairing);
  repair.mark_consistent();
  EXPECT_EQ(network.unlock(repair), success);

  network.hook = nullptr;
  for (const Frame& frame : network.held) network.inject(frame);
  EXPECT_EQ(network.unlock(writer), Errc::peer_lost);
  EXPECT_EQ(network.unlock(network.lock(2, 0)), success);
  EXPECT_EQ(network[0].window, Data(network[0].window.size()));
}

// Most of the survivors never talk to the victim in a collective.
TEST(ACollective, FailsOnEverySurvivorThatNeedsTheDeadRankAndNamesIt) {
  constexpr int ranks = 8;
  constexpr Rank victim = 5;
  std::vector<Data> buffers(ranks, Data(8 * ranks));
  const std::vector<std::function<Errc(collective::Group&, MutableBytes)>> starts{
      [](auto& group, auto /*data*/) { return group.start_barrier(); },
      [](auto& group, auto data) {
        return group.start({collective::Arguments::Kind::broadcast, victim, {}, data});
      },
      [](auto& group, auto data) { return group.start_allgather(data.first(8), data); },
      [](auto& group, auto data) {
        return group.start({collective::Arguments::Kind::allreduce,
                            0,
                            {},
                            data,
                            {datatype::Element::u64, Reduction::sum, 8}});
      }};
  for (const auto& start : starts) {
    Network network({.ranks = ranks, .liveness = prompt});
    std::map<Rank, Errc> outcomes;
    for (Rank rank = 0; rank < ranks; ++rank) network.connect(rank, victim);
    network.remove(victim);
    for (Rank rank = 0; rank < ranks; ++rank) {
      if (rank == victim) continue;
      ASSERT_EQ(start(network[rank].endpoint().world, buffers[rank]), success);
      outcomes[rank] = Errc::would_block;
    }
    EXPECT_TRUE(network.run_until([&] {
      bool is_over = true;
      for (auto& [rank, outcome] : outcomes) {
        if (outcome == Errc::would_block) outcome = network[rank].endpoint().world.advance();
        is_over &= outcome != Errc::would_block;
      }
      return is_over;
    }));
    for (const auto& [rank, outcome] : outcomes) {
      collective::Group& world = network[rank].endpoint().world;
      EXPECT_EQ(outcome, Errc::peer_lost) << rank;
      EXPECT_EQ(world.start_barrier(), Errc::peer_lost) << rank;
      EXPECT_EQ(world.failed_rank(), victim) << rank;
    }
  }
}

void expect_alarm_everywhere(bool in_world) {
  constexpr int ranks = 12;
  constexpr Rank culprit = 11;
  Network network({.ranks = ranks});
  std::vector<Rank> all(ranks);
  std::iota(all.begin(), all.end(), 0);
  std::vector<collective::Group*> groups;
  for (const Rank rank : all) {
    collective::GroupTable& own = network[rank].endpoint().groups;
    groups.push_back(
        in_world ? &own.world()
                 : &own.add(match::Members(all), std::vector(ranks, own.reserve().value())));
    ASSERT_EQ(groups.back()->failure(), success);
  }
  network.remove(culprit);
  network.hook = [](const Frame& frame) {
    return frame.from == 0 && frame.to != 1 ? Fate::drop : Fate::deliver;
  };
  groups[0]->revoke(Errc::peer_lost, culprit);
  network.run_for(5ms);
  for (Rank rank = culprit - 1; rank > 0; --rank) {
    EXPECT_EQ(groups[rank]->revocation().cause(), Errc::peer_lost) << rank;
    EXPECT_EQ(groups[rank]->revocation().failed_rank(), culprit) << rank;
  }
}

TEST(AnAlarm, ReachesEveryRankThroughOthersThatCallNothing) {
  expect_alarm_everywhere(true);
  expect_alarm_everywhere(false);
}

}  // namespace
}  // namespace oriel::simulation
