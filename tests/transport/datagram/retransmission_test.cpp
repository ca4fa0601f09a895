// How the transport repairs loss, duplication, reordering and corruption.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "tests/simulation/network.hpp"
#include "transport/datagram/datagram_connection.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using transport::RttEstimator;

bool is_request(const Frame& frame) { return frame.from == 0 && frame.has_data(); }

TEST(Loss, OneFrameOfAStreamIsRetransmittedAloneBeforeAnyTimeout) {
  const Data data = pattern(40'000);
  Network network({.window_bytes = data.size()});
  rma::OriginEpoch& access = network.lock(0, 1);
  ASSERT_EQ(network.flush(access), success);
  network.drop_one(is_request, 5);
  const Time start = network.now();
  ASSERT_EQ(access.start(put(data), 0), success);
  ASSERT_EQ(network.flush(access), success);
  EXPECT_LT(network.now() - start, RttEstimator::min_rto);
  EXPECT_EQ(network[1].window, data);
  network.run_for(5ms);
  EXPECT_EQ(network[0].counters.frames_resent, 1U);
  EXPECT_EQ(network[1].counters.dropped_duplicate, 0U);
}

TEST(Loss, ALostTailIsRetransmittedAfterATimeoutThatFollowsTheRoundTrip) {
  for (const Duration latency : {5us, 3000us}) {
    Network network({.window_bytes = 8, .latency = latency});
    rma::OriginEpoch& access = network.lock(0, 1);
    const Data zeros(8);
    for (int round = 0; round < 30; ++round) {
      ASSERT_EQ(access.start(put(zeros), 0), success);
      ASSERT_EQ(network.flush(access), success);
    }
    const std::uint64_t retransmitted = network[0].counters.frames_resent;
    const Time start = network.now();
    network.drop_one(is_request);
    ASSERT_EQ(access.start(put(pattern(8)), 0), success);
    ASSERT_EQ(network.flush(access), success);
    const Duration waited = network.now() - start - 2 * latency;
    const Duration least = std::max(RttEstimator::min_rto, 2 * latency);
    EXPECT_GE(waited.count(), least.count());
    EXPECT_LT(waited.count(), 2 * least.count());
    EXPECT_EQ(network[0].counters.frames_resent, retransmitted + 1);
    EXPECT_EQ(network[1].window, pattern(8));
  }
}

TEST(RttEstimator, TheTimeoutTracksSamplesAndDoublesWithinItsBounds) {
  RttEstimator steady;
  RttEstimator jittery;
  for (int sample = 0; sample < 100; ++sample) {
    steady.on_sample(2ms);
    jittery.on_sample(sample % 2 == 0 ? 1ms : 3ms);
  }
  EXPECT_GT(steady.rto(0), 2ms);
  EXPECT_LT(steady.rto(0), 2100us);
  EXPECT_GT(jittery.rto(0), 3ms);
  EXPECT_EQ(steady.rto(2), 4 * steady.rto(0));
  EXPECT_EQ(steady.rto(1000), RttEstimator::max_rto);
  for (int sample = 0; sample < 100; ++sample) steady.on_sample(1us);
  EXPECT_EQ(steady.rto(0), RttEstimator::min_rto);
}

TEST(Duplicates, ApplyAnAtomicOnce) {
  Network network;
  network.connect();
  network.hook = [&](const Frame& frame) {
    network.inject(frame);
    return Fate::deliver;
  };
  rma::OriginEpoch& access = network.lock(0, 1);
  for (std::uint64_t round = 0; round < 100; ++round) {
    std::uint64_t before = 0;
    ASSERT_EQ(access.start(increment(before), 0), success);
    ASSERT_EQ(network.flush(access), success);
    ASSERT_EQ(before, round);
  }
  EXPECT_EQ(word_at(network[1].window, 0), 100U);
  EXPECT_EQ(network[1].counters.dropped_duplicate, 100U);
}

TEST(Reordering, SendOrderHoldsAcrossTheWrap) {
  constexpr std::size_t half = 8;
  Network network;
  rma::OriginEpoch& access = network.lock(0, 1);
  const transport::SendWindow& window =
      dynamic_cast<transport::DatagramConnection&>(*network[0].endpoint().peers.find(1)).window();
  std::uint64_t count = 0;
  for (; count < 100 && window.next() != static_cast<transport::Sequence>(-half); ++count) {
    std::uint64_t before = 0;
    ASSERT_EQ(access.start(increment(before), 0), success);
    ASSERT_EQ(network.flush(access), success);
  }
  network.hook = [](const Frame& frame) { return is_request(frame) ? Fate::hold : Fate::deliver; };
  std::array<std::uint64_t, 2 * half> fetched{};
  for (std::uint64_t& before : fetched) {
    ASSERT_EQ(access.start(increment(before), 0), success);
    network.step();
  }
  ASSERT_EQ(network.held.size(), fetched.size());
  ASSERT_EQ(network.held[half].header().sequence.value(), 0U);
  network.hook = nullptr;
  std::reverse(network.held.begin(), network.held.end());
  for (const Frame& frame : network.held) network.inject(frame);
  ASSERT_EQ(network.flush(access), success);
  for (const std::uint64_t before : fetched) EXPECT_EQ(before, count++);
  EXPECT_GE(network[1].counters.frames_reordered, fetched.size() - 1);
}

class AllFaults : public testing::TestWithParam<int> {};

TEST_P(AllFaults, EveryByteArrivesAndEveryAtomicIsAppliedOnce) {
  constexpr std::array<std::size_t, 5> sizes{8, 700, 5000, 20'000, 100'000};
  constexpr std::size_t part = 100'000;
  constexpr std::size_t adds = 20;
  const std::uint64_t seed = GetParam();
  Network network({.ranks = 3,
                   .window_bytes = 2 * part + 8,
                   .attaches_user_memory = seed % 2 == 0,
                   .faults = {0.1, 0.1, 0.1, 0.1, seed}});
  const std::array<rma::OriginEpoch*, 2> accesses{&network.lock(0, 2), &network.lock(1, 2)};
  std::vector<std::uint64_t> fetched(2 * adds * sizes.size());
  auto next_fetched = fetched.begin();

  for (const std::size_t size : sizes) {
    SCOPED_TRACE(size);
    const std::array<Data, 2> sent{pattern(size, seed + size), pattern(size, seed + size + 1)};
    std::array<Data, 2> received{Data(size), Data(size)};
    std::vector<const match::Request*> requests;
    for (const Rank rank : {0, 1}) {
      requests.push_back(&network[rank].messages().send(1 - rank, size, sent[rank], false));
      requests.push_back(&network[rank].messages().receive(1 - rank, size, received[rank]));
      ASSERT_EQ(network.start(*accesses[rank], put(sent[rank]), rank * part), success);
    }
    for (std::size_t add = 0; add < 2 * adds; ++add) {
      ASSERT_EQ(network.start(*accesses[add % 2], increment(*next_fetched++), 2 * part), success);
      network.step();
    }
    for (rma::OriginEpoch* access : accesses) ASSERT_EQ(network.flush(*access), success);
    for (const match::Request* request : requests) ASSERT_EQ(network.wait(*request), success);
    for (const Rank rank : {0, 1}) {
      Data read(size);
      ASSERT_EQ(network.start(*accesses[rank], get(read), (1 - rank) * part), success);
      ASSERT_EQ(network.flush(*accesses[rank]), success);
      EXPECT_EQ(read, sent[1 - rank]);
      EXPECT_EQ(received[rank], sent[1 - rank]);
    }
  }
  for (rma::OriginEpoch* access : accesses) ASSERT_EQ(network.unlock(*access), success);

  EXPECT_EQ(word_at(network[2].window, 2 * part), fetched.size());
  std::sort(fetched.begin(), fetched.end());
  for (std::size_t i = 0; i < fetched.size(); ++i) ASSERT_EQ(fetched[i], i);
  const Counters& target = network[2].counters;
  EXPECT_GT(std::min({target.frames_resent, target.frames_reordered, target.dropped_duplicate,
                      target.dropped_corrupt}),
            0U);
  EXPECT_TRUE(network.run_until([&] {
    return network[0].pool.in_use() + network[1].pool.in_use() + network[2].pool.in_use() == 0;
  }));
}

INSTANTIATE_TEST_SUITE_P(Seeds, AllFaults, testing::Range(1, 21));

// The first answers come just after the third timeout's retransmission, as if to that.
TEST(LongRoundTrip, ThatEndsJustAfterARetransmissionIsStillMeasured) {
  Network network({.latency = std::chrono::microseconds(3900), .is_shared = false});
  network.connect();
  for (int left = 4; left > 0; --left) ASSERT_EQ(network.unlock(network.lock(0, 1)), success);
  const std::uint64_t retransmitted = network[0].counters.frames_resent;
  ASSERT_EQ(network.unlock(network.lock(0, 1)), success);
  EXPECT_EQ(network[0].counters.frames_resent, retransmitted);
}

}  // namespace
}  // namespace oriel::simulation
