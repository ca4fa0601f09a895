// Paths with delay, jitter, loss and a slow link, alone and beside TCP, on the virtual clock.
#include <gtest/gtest.h>

#include <deque>

#include "tests/simulation/tcp_flow.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;

struct Route {
  const char* name;
  double mbit_per_s;
  Duration queue;
  Duration round_trip;
  Duration length;  ///< Of a run. Its first quarter is not measured.
  Duration jitter{};
  double loss = 0;

  [[nodiscard]] Plan plan() const {
    const double bytes_per_microsecond = mbit_per_s / 8;
    const auto buffer = static_cast<std::size_t>(bytes_per_microsecond * double(queue / 1us));
    return {.pool_frames = 8192,
            .latency = round_trip / 2,
            // A little always, or a drop-tail queue would favour whichever flow is in step with it.
            .jitter = std::max(jitter, round_trip / 20),
            .faults = {.drop = loss},
            .links = Links{bytes_per_microsecond, buffer, ~std::size_t{0}, 10},
            .step = std::clamp<Duration>(round_trip / 20, 10us, 250us)};
  }
};

/// Rank `from` writes to rank 0 for as long as this lasts.
class BulkFlow {
 public:
  static constexpr std::size_t chunk = 16 << 10;

  BulkFlow(Network& network, Rank from) : network_(network), from_(from) {
    network.connect(from, 0);
    access_ = &network.lock(from, 0);
  }

  void advance() {
    if (connection().has_unsent()) return;
    for (int left = 256; left > 0 && access_->start(put(data_), 0) == success;) --left;
  }
  [[nodiscard]] transport::Connection& connection() const {
    return *network_[from_].endpoint().peers.find(0);
  }
  /// In order, and not counting headers.
  [[nodiscard]] double bytes_delivered() const {
    constexpr std::size_t payload = 1472 - sizeof(transport::FrameHeader) - 8 - 14;
    return double(network_[0].endpoint().peers.find(from_)->stats().frames_received * payload);
  }

 private:
  Network& network_;
  Rank from_;
  Data data_ = pattern(chunk);
  rma::OriginEpoch* access_;
};

struct Outcome {
  double oriel = 0;  ///< Mbit/s, as is the next.
  double tcp = 0;
  double resent = 0;  ///< Frames retransmitted that had not been lost, for each one delivered.
  std::size_t most_in_flight = 0;
};

Outcome run(const Route& route, bool with_oriel, bool with_tcp) {
  Plan plan = route.plan();
  plan.window_bytes = BulkFlow::chunk;
  Network network(plan);
  std::optional<BulkFlow> oriel;
  std::optional<TcpFlow> tcp;
  if (with_oriel) oriel.emplace(network, 1);
  if (with_tcp) tcp.emplace(network, 0, plan);

  Outcome outcome;
  const auto delivered_after = [&](Duration duration) {
    for (const Time end = network.now() + duration; network.now() < end; network.step()) {
      if (tcp) tcp->advance();
      if (!oriel) continue;
      oriel->advance();
      outcome.most_in_flight =
          std::max(outcome.most_in_flight, oriel->connection().stats().frames_in_flight);
    }
    return std::pair(oriel ? oriel->bytes_delivered() : 0, tcp ? double(tcp->bytes_delivered) : 0);
  };
  const auto before = delivered_after(route.length / 4);
  const auto after = delivered_after(route.length * 3 / 4);
  const double microseconds = 0.75 * double(route.length / 1us);
  outcome.oriel = 8 * (after.first - before.first) / microseconds;
  outcome.tcp = 8 * (after.second - before.second) / microseconds;
  if (oriel) {
    outcome.resent =
        double(network[0].counters.dropped_duplicate) / double(network[0].counters.frames_received);
    EXPECT_EQ(network[0].window, pattern(BulkFlow::chunk));
  }
  return outcome;
}

class BesideTcp : public testing::TestWithParam<Route> {};

TEST_P(BesideTcp, AFlowReachesFourFifthsOfItsGoodputAndTheTwoShareFairly) {
  const Outcome oriel = run(GetParam(), true, false);
  const Outcome tcp = run(GetParam(), false, true);
  const Outcome both = run(GetParam(), true, true);
  std::printf("alone %.1f and %.1f, together %.1f and %.1f Mbit/s; %.4f needlessly resent\n",
              oriel.oriel, tcp.tcp, both.oriel, both.tcp, oriel.resent);
  EXPECT_GE(oriel.oriel, 0.8 * tcp.tcp);
  EXPECT_LT(oriel.resent, 0.01);
  EXPECT_GE(both.tcp, both.oriel / 2);
  EXPECT_GE(both.oriel, both.tcp / 2);
}

INSTANTIATE_TEST_SUITE_P(Routes, BesideTcp,
                         testing::Values(Route{"1ms", 200, 4ms, 1ms, 3s},
                                         Route{"1ms_jitter", 200, 4ms, 1ms, 3s, 250us},
                                         Route{"1ms_loss", 200, 4ms, 1ms, 3s, {}, 0.01},
                                         Route{"20ms", 40, 20ms, 20ms, 24s},
                                         Route{"20ms_jitter", 40, 20ms, 20ms, 24s, 4ms},
                                         Route{"20ms_loss", 40, 20ms, 20ms, 24s, {}, 0.005},
                                         Route{"20ms_slow", 5, 50ms, 20ms, 24s},
                                         Route{"short_and_slow", 100, 4ms, 40us, 2s},
                                         Route{"short", 1000, 500us, 60us, 200ms}),
                         [](const auto& route) { return route.param.name; });

TEST(LongPath, CarriesThousandsOfFramesAtOnce) {
  const Outcome outcome = run({"", 1500, 20ms, 20ms, 800ms}, true, false);
  std::printf("%.0f Mbit/s, %zu frames\n", outcome.oriel, outcome.most_in_flight);
  EXPECT_GT(outcome.most_in_flight, 2500U);
  EXPECT_GT(outcome.oriel, 0.8 * 1500);
}

TEST(LongPath, ALargeGetFillsItToo) {
  Plan plan = Route{"", 1000, 20ms, 20ms, {}}.plan();
  plan.window_bytes = 16 << 20;
  Network network(plan);
  network.connect(1, 0);
  Data read(plan.window_bytes, std::byte{1});
  rma::OriginEpoch& access = network.lock(1, 0);
  const Time start = network.now();
  ASSERT_EQ(network.start(access, get(read), 0), success);
  ASSERT_EQ(network.unlock(access), success);
  EXPECT_LT(network.now() - start, 700ms);  // a fixed 192 KiB for each round trip would take 1,700
  EXPECT_TRUE(read == network[0].window);
}

// As when one peer's frames are sprayed over several paths. Nothing is lost here.
TEST(LongPath, ReorderingOfMostOfARoundTripIsNotTakenForLoss) {
  const Outcome outcome = run({"", 100, 200ms, 2ms, 3s, 4ms}, true, false);
  EXPECT_LT(outcome.resent, 0.01);
  EXPECT_GT(outcome.oriel, 0.8 * 100);
}

// The path is longer than `RttEstimator::max_rto`, so at first every frame is retransmitted.
TEST(LongPath, OfOverFiftyMillisecondsIsMeasuredFromSingleRequests) {
  Network network({.window_bytes = 8, .latency = 60ms, .connect_timeout = 2s, .step = 500us});
  rma::OriginEpoch& access = network.lock(0, 1);
  const Data data = pattern(8);
  const auto resent_after = [&](int requests) {
    for (; requests > 0; --requests) {
      EXPECT_EQ(network.start(access, put(data), 0), success);
      EXPECT_EQ(network.flush(access), success);
    }
    return network[0].counters.frames_resent + network[1].counters.frames_resent;
  };
  const std::uint64_t while_learning = resent_after(5);
  EXPECT_EQ(resent_after(5), while_learning);
}

// A rank that sleeps is polled only when a frame arrives, or at its connection's deadline.
TEST(SleepingRanks, KeepUpWithPollingOnesOnALossyPathThatIsNarrow) {
  const auto time_taken = [](bool sleeps, Duration latency) {
    const Data data = pattern(2 << 20);
    Network network({.window_bytes = data.size(), .latency = latency, .step = 25us});
    rma::OriginEpoch& access = network.lock(1, 0);
    EXPECT_EQ(network.flush(access), success);
    network.settle();
    std::array<std::deque<Time>, 2> arrivals;
    int frames = 0;
    network.hook = [&](const Frame& frame) {
      if (frame.bytes.size() > 1200 || ++frames % 53 == 0) return Fate::drop;
      arrivals[frame.to].push_back(network.now() + latency);
      return Fate::deliver;
    };
    const auto is_asleep = [&](Rank rank) {
      const Time next_poll = network.now() + 25us;
      const auto is_due = [&](Time arrival) { return arrival <= next_poll; };
      const transport::Connection& connection = *network[rank].endpoint().peers.find(1 - rank);
      return std::erase_if(arrivals[rank], is_due) == 0 && !connection.ready_hook.is_linked() &&
             (!connection.timed_hook.is_linked() || connection.next_timeout() > next_poll);
    };
    const Time start = network.now();
    EXPECT_EQ(access.start(put(data), 0), success);
    EXPECT_TRUE(network.run_until([&] {
      for (const Rank rank : {0, 1}) network[rank].is_away = is_asleep(rank) && sleeps;
      return network[0].window.back() == data.back() && network[0].window == data;
    }));
    return (network.now() - start) / 1us;
  };
  for (const Duration latency : {25us, 1000us}) {
    EXPECT_LT(time_taken(true, latency), time_taken(false, latency) * 3 / 2);
  }
}

// The receiver is the bottleneck: it polls once in 200 µs, and its ring holds 128 frames.
TEST(ASlowReceiver, IsKeptBusyAndLosesFewFramesToOneSenderOrSixtyFour) {
  for (const int senders : {1, 64}) {
    Network network(
        {.ranks = senders + 1, .window_bytes = BulkFlow::chunk, .step = 20us, .receive_ring = 128});
    std::deque<BulkFlow> flows;
    for (Rank rank = 1; rank <= senders; ++rank) flows.emplace_back(network, rank);
    const auto run_polls = [&](int polls) {
      for (int step = 0; step < 10 * polls; ++step, network.step()) {
        for (BulkFlow& flow : flows) flow.advance();
        network[0].is_away = step % 10 != 0;
      }
      double frames = 0;
      for (Rank rank = 1; rank <= senders; ++rank) {
        frames += double(network[0].endpoint().peers.find(rank)->stats().frames_received);
      }
      return std::pair(frames, double(network[0].ring_overflows));
    };
    const auto before = run_polls(100);
    const auto after = run_polls(300);
    const double delivered = after.first - before.first;
    std::printf("%.2f of the time busy, %.3f lost\n", delivered / (300 * drivers::max_burst_size),
                (after.second - before.second) / delivered);
    EXPECT_GT(delivered, 0.7 * 300 * drivers::max_burst_size);
    EXPECT_LT(after.second - before.second, 0.1 * delivered);
  }
}

}  // namespace
}  // namespace oriel::simulation
