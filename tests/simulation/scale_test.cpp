// What peers cost while they are idle, and what strangers cost.
#include <gtest/gtest.h>

#include "tests/simulation/heap.hpp"
#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;

// Each peer is taken away once it has fallen silent, which rank 0 cannot tell from idling.
TEST(IdlePeers, EachOfAThousandCostsUnderAKibibyteAndNoWork) {
  constexpr Rank peers = 1024;
  Network network({.ranks = peers + 1, .started = 1});
  const std::size_t before = heap_in_use();
  for (Rank rank = 1; rank <= peers; ++rank) {
    network.restart(rank);
    network.connect(rank, 0);
    ASSERT_TRUE(network[0].endpoint().peers.find(rank)->has_opened());
    network.remove(rank);
  }
  const std::size_t each = (heap_in_use() - before) / peers;
  std::cout << each << " bytes for each\n";
  EXPECT_LT(each, 1024U);

  const std::uint64_t sent = network[0].counters.frames_sent;
  network.run_for(10ms);
  EXPECT_EQ(network[0].counters.frames_sent, sent);
  EXPECT_EQ(network[0].pool.in_use(), 0U);
  for (Rank rank = 1; rank <= peers; ++rank) {
    const transport::Connection& connection = *network[0].endpoint().peers.find(rank);
    ASSERT_FALSE(connection.ready_hook.is_linked() || connection.timed_hook.is_linked()) << rank;
  }
}

// Sends a message each way, and adds one to a word in each window.
void exchange(Network& network, Rank peer, std::uint64_t round) {
  for (const auto& [from, to] : {std::pair(0, peer), std::pair(peer, 0)}) {
    const Data sent = pattern(3000, round);
    Data received(sent.size());
    match::Receive& arrival = network[to].messages().receive(from, round, received);
    network[from].messages().send_detached(to, round, sent);
    ASSERT_EQ(network.wait(arrival), success);
    ASSERT_EQ(received, sent);
    network[to].messages().release(arrival);

    std::uint64_t before = 0;
    rma::OriginEpoch& access = network.lock(from, to);
    ASSERT_EQ(network.start(access, increment(before), 0), success);
    ASSERT_EQ(network.unlock(access), success);
  }
  network.settle();
}

TEST(IdlePeers, ThatHaveUsedMessagesAndWindowsSoonCostUnderAKibibyteAgain) {
  constexpr Rank peers = 1024;
  Network network({.ranks = peers + 1, .started = 1});
  const std::size_t before = heap_in_use();
  for (Rank rank = 1; rank <= peers; ++rank) {
    network.restart(rank);
    exchange(network, rank, 0);
    network.remove(rank);
  }
  network.run_for(2100ms);
  const std::size_t each = (heap_in_use() - before) / peers;
  std::cout << each << " bytes for each\n";
  EXPECT_LT(each, 1024U);
}

// Between two pauses, each side spends a part of its credit that is not worth returning yet.
TEST(IdlePeers, GoOnWhereTheyHadStoppedAndKeepWhatWasWaiting) {
  Network network({.ranks = 100, .started = 3});
  const Data early = pattern(100);
  network[2].messages().send_detached(0, 7, early);
  rma::OriginEpoch& holder = network.lock(2, 0);
  constexpr std::uint64_t rounds = 90;
  for (std::uint64_t round = 0; round < rounds; ++round) {
    exchange(network, 1, round);
    if (round % 15 == 0) network.run_for(2100ms);
  }
  EXPECT_EQ(word_at(network[1].window, 0), rounds);
  EXPECT_EQ(network.unlock(holder), success);
  Data received(early.size());
  EXPECT_EQ(network.wait(network[0].messages().receive(2, 7, received)), success);
  EXPECT_EQ(received, early);
}

TEST(Strangers, AFloodOfHandshakesTakesNoMemory) {
  Network network({.ranks = 3, .keys = {{2, "a stranger's key"}}});
  network.hook = [](const Frame& /*frame*/) { return Fate::hold; };
  network[1].endpoint().peers.connect(0);
  network[2].endpoint().peers.connect(0);
  network.step();
  network.remove(1);
  network.remove(2);
  network.hook = nullptr;
  ASSERT_EQ(network.held.size(), 2U);  // a recording of a member's hello, and a stranger's own

  const auto flood = [&](int rounds) {
    for (; rounds > 0; --rounds, network.step()) {
      for (const Frame& hello : network.held) network.inject(hello);
    }
    network.settle();
  };
  flood(100);
  const std::size_t before = heap_in_use();
  flood(20'000);
  EXPECT_LE(heap_in_use(), before + 4096);
  EXPECT_EQ(network[0].counters.dropped_wrong_key, 20'100U);
  EXPECT_EQ(network[0].pool.in_use(), 0U);
  EXPECT_FALSE(network[0].endpoint().peers.find(1)->has_opened());
  EXPECT_EQ(network[0].endpoint().peers.find(2), nullptr);
}

}  // namespace
}  // namespace oriel::simulation
