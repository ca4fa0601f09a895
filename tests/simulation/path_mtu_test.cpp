// Paths that silently drop frames above some size, on the virtual clock.
#include <gtest/gtest.h>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t full = 1472;
constexpr std::size_t transfer_size = 60'000;

class NarrowPath {
 public:
  explicit NarrowPath(Plan plan = {}) : network(with_room(std::move(plan))) {
    network.hook = [this](const Frame& frame) {
      probes += frame.kind() == transport::FrameKind::mtu_probe ? 1 : 0;
      return frame.bytes.size() <= widest[frame.from][frame.rail] ? Fate::deliver : Fate::drop;
    };
  }

  /// A put, a get and an eager message from `from`, with `midway` called while they are on their
  /// way. Returns how long they took.
  Duration transfer(
      Rank from = 0, const std::function<void()>& midway = [] {}) {
    const Time start = network.now();
    const Data data = pattern(transfer_size, ++transfers_);
    const Data message = pattern(1300, transfers_);
    Data read(data.size());
    Data received(message.size());
    rma::OriginEpoch& access = network.lock(from, 1 - from);
    EXPECT_EQ(network.start(access, put(data), 0), success);
    network[from].messages().send_detached(1 - from, 0, message);
    network.step();
    midway();
    EXPECT_EQ(network.start(access, get(read), 0), success);
    EXPECT_EQ(network.unlock(access), success);
    match::Receive& receive = network[1 - from].messages().receive(from, 0, received);
    EXPECT_EQ(network.wait(receive), success);
    network[1 - from].messages().release(receive);
    EXPECT_TRUE(read == data && received == message);
    return network.now() - start;
  }
  /// Keeps some traffic going until `from` uses frames of this size. Returns how long that took.
  Duration time_to_reach(std::size_t size, Rank from = 0, Duration pause = 1ms) {
    const Time start = network.now();
    for (int left = 200; left > 0 && frame_size(from) != size; --left) {
      transfer(from);
      network.run_for(pause);
    }
    EXPECT_EQ(frame_size(from), size);
    return network.now() - start;
  }
  std::size_t frame_size(Rank from = 0) {
    return network[from].endpoint().peers.find(1 - from)->frame_size();
  }

  Network network;
  std::array<std::array<std::size_t, 2>, 2> widest{{{full, full}, {full, full}}};  // by rank, rail
  int probes = 0;

 private:
  static Plan with_room(Plan plan) {
    plan.window_bytes = transfer_size;
    return plan;
  }

  std::uint64_t transfers_ = 0;
};

TEST(PathMtu, AHealthyPathHasFullFramesAtOnceAndSeesNoProbe) {
  NarrowPath path;
  path.network.connect();
  EXPECT_EQ(path.frame_size(), full);
  path.transfer();
  path.network.run_for(10ms);
  EXPECT_EQ(path.probes, 0);
}

TEST(PathMtu, ANarrowPathCostsAPauseAndEachDirectionFindsItsOwnSizeToTheByte) {
  for (const bool is_zero_copy : {false, true}) {
    NarrowPath path({.attaches_user_memory = is_zero_copy});
    path.widest = {{{901}, {transport::least_max_payload}}};
    EXPECT_LT(path.transfer(), 20ms);
    EXPECT_LT(path.time_to_reach(901), 50ms);
    EXPECT_EQ(path.frame_size(1), transport::least_max_payload);

    path.network.run_for(50ms);
    const std::uint64_t resent = path.network[0].counters.frames_resent;
    path.transfer();
    EXPECT_EQ(path.network[0].counters.frames_resent, resent);
    path.network.run_for(1ms);
    for (const Rank rank : {0, 1}) {
      EXPECT_EQ(path.network[rank].pool.in_use(), 0U);
      EXPECT_FALSE(path.network[rank].endpoint().peers.find(1 - rank)->timed_hook.is_linked());
    }
  }
}

TEST(PathMtu, OneThatFallsUnderFramesInFlightCostsAPauseAndRisesAgain) {
  NarrowPath path({.latency = 100us, .step = 50us});
  path.transfer();
  for (const std::size_t narrow : {1200, 700}) {
    EXPECT_LT(path.transfer(0, [&] { path.widest[0][0] = narrow; }), 120ms);
    path.time_to_reach(narrow);
  }
  path.widest[0][0] = 1000;
  EXPECT_LT(path.time_to_reach(1000, 0, 200ms), 2s);
  path.widest[0][0] = full;
  EXPECT_LT(path.time_to_reach(full, 0, 200ms), 3s);
}

TEST(PathMtu, FramesInPiecesCrossAPathWithEveryOtherFault) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    NarrowPath path({.jitter = 40us, .faults = {0.1, 0.1, 0.1, 0.1, seed}, .step = 20us});
    path.widest = {{{600}, {800}}};
    path.transfer(0);
    path.transfer(1);
    EXPECT_TRUE(path.network.run_until(
        [&] { return path.network[0].pool.in_use() + path.network[1].pool.in_use() == 0; }));
  }
}

TEST(PathMtu, TheNarrowerOfTwoRailsSetsTheSizeUnlessItIsDead) {
  for (const transport::Rail rail : {transport::Rail{0}, transport::Rail{1}}) {
    NarrowPath narrow({.rails = 2});
    narrow.widest[0][rail] = 1000;
    narrow.transfer();
    narrow.time_to_reach(1000);

    NarrowPath dead({.rails = 2});
    dead.widest[0][rail] = 0;
    dead.transfer();
    dead.network.run_for(10ms);
    EXPECT_GT(dead.probes, 0);
    EXPECT_EQ(dead.frame_size(), full);
  }
}

TEST(PathMtu, LossIsNotTakenForABlackHoleForLong) {
  NarrowPath path({.faults = {.drop = 0.1}, .step = 25us});
  int narrowed = 0;
  for (int left = 100; left > 0; --left) {
    path.transfer();
    narrowed += path.frame_size() != full ? 1 : 0;
  }
  EXPECT_GT(path.probes, 0);
  EXPECT_LE(narrowed, 2);
}

TEST(PathMtu, NeitherIsAPeerThatStopsPollingNorAnOutage) {
  NarrowPath path({.step = 100us});
  path.transfer();
  const auto wait = [&] {
    for (int left = 20; left > 0; --left, path.network.run_for(100ms)) {
      ASSERT_EQ(path.frame_size(), full);
    }
  };
  path.transfer(0, [&] {
    path.network[1].is_away = true;
    wait();
    path.network[1].is_away = false;
  });
  path.transfer(0, [&] {
    path.widest[0][0] = 0;
    wait();
    path.widest[0][0] = full;
  });
  EXPECT_EQ(path.frame_size(), full);
}

}  // namespace
}  // namespace oriel::simulation
