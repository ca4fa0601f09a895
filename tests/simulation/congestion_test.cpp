// Sharing a network: goodput and fairness at a full port, on the virtual clock.
#include <gtest/gtest.h>

#include <numeric>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t transfer = 32 << 10;

/// Every other rank writes to rank 0's window for as long as this lasts.
class Incast {
 public:
  explicit Incast(Plan plan) : links_(*plan.links), network(with_room(std::move(plan))) {}

  void join(Rank rank) { accesses_.push_back(&network.lock(rank, 0)); }
  void join_all(int ranks) {
    for (Rank rank = 1; rank < ranks; ++rank) join(rank);
  }

  /// What each sender moves, as a share of the payload that the port could carry in full frames.
  std::vector<double> run_for(Duration duration) {
    constexpr double payload_in_a_frame =
        (1472.0 - sizeof(transport::FrameHeader) - 8 - 14) / (1472 + 66);
    const double most = payload_in_a_frame * links_.bytes_per_microsecond * double(duration / 1us);
    std::vector<double> shares(accesses_.size());
    for (const Time end = network.now() + duration; network.now() < end; network.step()) {
      for (std::size_t sender = 0; sender < shares.size(); ++sender) {
        if (accesses_[sender]->locally_complete() != success) continue;
        EXPECT_EQ(accesses_[sender]->start(put(data_), 0), success);
        shares[sender] += transfer / most;
      }
    }
    return shares;
  }

 private:
  static Plan with_room(Plan plan) {
    plan.pool_frames = 2048;
    plan.window_bytes = transfer;
    plan.latency = 10us;
    return plan;
  }

  Links links_;
  Data data_ = pattern(transfer);
  std::vector<rma::OriginEpoch*> accesses_;

 public:
  Network network;
};

double sum(const std::vector<double>& shares) { return std::reduce(shares.begin(), shares.end()); }

double jain_fairness(const std::vector<double>& shares) {
  const double squares = std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0);
  return sum(shares) * sum(shares) / (static_cast<double>(shares.size()) * squares);
}

void note(const char* name, double figure) { std::printf("%s %.3f\n", name, figure); }

struct Port {
  const char* name;
  Links links;
};

class OnePort : public testing::TestWithParam<Port> {};

TEST_P(OnePort, SixtyFourSendersFillItAndShareItFairly) {
  Incast incast({.ranks = 65, .links = GetParam().links});
  incast.join_all(65);
  incast.run_for(20ms);
  const std::size_t dropped = incast.network.fabric().dropped();
  const std::uint64_t received = incast.network[0].counters.frames_received;
  const std::vector<double> shares = incast.run_for(100ms);
  const double loss = double(incast.network.fabric().dropped() - dropped) /
                      double(incast.network[0].counters.frames_received - received);
  note("goodput", sum(shares));
  note("fairness", jain_fairness(shares));
  note("loss", loss);
  EXPECT_GE(sum(shares), 0.9);
  EXPECT_GE(jain_fairness(shares), 0.95);
  EXPECT_LT(loss, 0.15);
  EXPECT_EQ(incast.network[0].window, pattern(transfer));
}

TEST_P(OnePort, SendersThatComeLateGetTheirShare) {
  for (const int senders : {4, 64}) {
    Incast incast({.ranks = senders + 1, .links = GetParam().links});
    for (Rank rank = 1; rank <= senders; ++rank) {
      incast.join(rank);
      incast.run_for(32'000us / senders);
    }
    incast.run_for(20ms);
    const std::vector<double> shares = incast.run_for(100ms);
    note("goodput", sum(shares));
    note("fairness", jain_fairness(shares));
    EXPECT_GE(sum(shares), 0.9);
    EXPECT_GE(jain_fairness(shares), 0.95);
  }
}

INSTANTIATE_TEST_SUITE_P(Buffers, OnePort,
                         testing::Values(Port{"shallow", {}},
                                         Port{"marking", {.marking_bytes = 20'000}},
                                         Port{"deep", {.buffer_bytes = 2'000'000}}),
                         [](const auto& port) { return port.param.name; });

TEST(Congestion, WithoutTheWindowTheSamePortDropsMostFrames) {
  Incast incast({.ranks = 65, .is_shared = false, .links = Links{}});
  incast.join_all(65);
  incast.run_for(20ms);
  EXPECT_GT(incast.network.fabric().dropped(), incast.network[0].counters.frames_received);
}

TEST(Congestion, RandomLossIsNotTakenForIt) {
  const auto goodput = [](double loss) {
    Incast incast({.faults = {.drop = loss}, .links = Links{}});
    incast.join(1);
    incast.run_for(2ms);
    return sum(incast.run_for(50ms));
  };
  const double clear = goodput(0);
  const double lossy = goodput(0.01);
  note("clear", clear);
  note("lossy_share", lossy / clear);
  EXPECT_GE(clear, 0.9);
  EXPECT_GT(lossy, 0.85 * clear);
}

TEST(Congestion, ASmallOperationWaitsForNoBulkTransfer) {
  for (const int ranks : {2, 17}) {
    Incast incast({.ranks = ranks, .links = Links{}});
    incast.join_all(ranks);
    incast.run_for(10ms);
    Network& network = incast.network;
    const Data bulk = pattern(64 << 20);
    Data room(bulk.size());
    const match::Receive& receive = network[0].messages().receive(1, 0, room);
    network[1].messages().send(0, 0, bulk, false);
    incast.run_for(2ms);

    const Time start = network.now();
    rma::OriginEpoch& access = network.lock(1, 0);
    std::uint64_t before = 0;
    ASSERT_EQ(network.start(access, increment(before), 0), success);
    ASSERT_EQ(network.flush(access), success);
    note("microseconds", double((network.now() - start) / 1us));
    EXPECT_LT(network.now() - start, 1ms);
    EXPECT_FALSE(receive.done);
  }
}

TEST(Congestion, AClearPathCostsAFewOperationsNoFrame) {
  const auto frames = [](bool is_shared) {
    Network network({.is_shared = is_shared});
    rma::OriginEpoch& access = network.lock(0, 1);
    const Data data = pattern(8);
    for (int round = 0; round < 200; ++round) {
      EXPECT_EQ(access.start(put(data), 0), success);
      EXPECT_EQ(network.flush(access), success);
    }
    return network[0].counters.frames_sent + network[1].counters.frames_sent;
  };
  EXPECT_EQ(frames(true), frames(false));
}

TEST(Congestion, ALongSilenceIsOneCut) {
  Incast incast({.links = Links{}});
  incast.join(1);
  incast.run_for(2ms);
  const transport::Connection& connection = *incast.network[1].endpoint().peers.find(0);
  const std::size_t before = connection.stats().frames_allowed;
  incast.network[0].is_away = true;
  incast.run_for(200ms);
  EXPECT_GE(connection.stats().frames_allowed, before / 2);
}

TEST(Congestion, APeerThatPollsSeldomDoesNotCloseTheWindow) {
  Incast incast({.links = Links{.buffer_bytes = 2'000'000}});
  incast.join(1);
  incast.run_for(2ms);
  for (int naps = 0; naps < 100; ++naps) {
    incast.network[0].is_away = true;
    incast.run_for(200us);
    incast.network[0].is_away = false;
    incast.run_for(5us);
  }
  EXPECT_GE(incast.network[1].endpoint().peers.find(0)->stats().frames_allowed, 32U);
}

}  // namespace
}  // namespace oriel::simulation
