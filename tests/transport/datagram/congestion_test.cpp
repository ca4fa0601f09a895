#include "transport/datagram/path/congestion.hpp"

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;

class CongestionAlone : public WithFragments {
 protected:
  static constexpr Duration min_rtt = 100us;

  /// Returns whether the frame asks for an immediate ACK.
  bool send() {
    const bool asks = congestion.on_frame_sent(window, true, now);
    window.push(fragment(), 0);
    return asks;
  }
  /// Fills the window, and has all of it acknowledged after `rtt`. Returns the new limit.
  std::size_t round(Duration rtt, std::uint8_t flags = 0) {
    congestion.on_tick(now += congestion.is_paused() ? 5ms : 0ms);
    while (window.in_flight() < congestion.limit()) send();
    now += rtt;
    window.acknowledge(window.next());
    FrameHeader ack = ack_of(window.next() - first_sequence, flags);
    ack.credit = credit;
    congestion.on_ack(ack, recovery, Time(), now);
    return congestion.limit();
  }
  void lose() { congestion.on_findings({.lost = 1, .next_when_lost = window.next()}, window, now); }

  std::uint16_t credit = 400;
  Time now = start;
  pools::RecyclingHeap heap;
  LossRecovery recovery{heap};
  SendWindow& window = recovery.window();
  Congestion congestion{{.least_rtt = min_rtt - 25us}, now};
};

TEST_F(CongestionAlone, TimesNothingUntilAFewFramesAreInFlight) {
  for (int frame = 0; frame < 3; ++frame) EXPECT_FALSE(send());
  EXPECT_TRUE(send());
}

TEST_F(CongestionAlone, AsksForNoAckWithinAGsoPacketUnlessBulkMustThenWait) {
  congestion = {{.gso_frames = 66}, now};
  for (int frame = 0; frame < 23; ++frame) EXPECT_FALSE(send());
  EXPECT_NE(congestion.bulk_allowance(24, 44), 0);
  EXPECT_TRUE(send());
  EXPECT_EQ(congestion.bulk_allowance(25, 44), 0);
}

TEST_F(CongestionAlone, GrowsToItsMaximumWhileThereIsNoQueue) {
  EXPECT_EQ(round(min_rtt), 34U);
  for (int left = 50; left > 0; --left) round(min_rtt);
  EXPECT_EQ(congestion.limit(), credit);
}

TEST_F(CongestionAlone, ShrinksForQueueingAndForAnEcnMark) {
  EXPECT_EQ(round(10 * min_rtt), 16U);
  EXPECT_EQ(round(min_rtt, ecn_echo), 12U);
}

TEST_F(CongestionAlone, IgnoresADelayThatAGapInPollingExplains) {
  EXPECT_GE(round(10 * min_rtt, after_poll_gap), 32U);
}

TEST_F(CongestionAlone, TakesOneLossForNoiseUnlessThereIsAQueue) {
  lose();
  EXPECT_EQ(round(min_rtt), 34U);
  lose();
  EXPECT_EQ(round(min_rtt + 10us), 23U);
}

TEST_F(CongestionAlone, ConsecutiveTimeoutsAreOneDecrease) {
  congestion.on_timeout(now);
  congestion.on_timeout(now);
  EXPECT_EQ(congestion.limit(), 22U);
  congestion.on_ack(ack_of(0), recovery, Time(), now);
  congestion.on_timeout(now);
  EXPECT_LT(congestion.limit(), 22U);
}

TEST_F(CongestionAlone, PacesBelowOneFrame) {
  for (int left = 5; left > 0; --left) round(1ms);
  ASSERT_EQ(round(1ms), 0U);
  congestion.on_tick(now + 900us);
  EXPECT_EQ(congestion.limit(), 0U);
  congestion.on_tick(now + 1100us);
  EXPECT_EQ(congestion.limit(), 1U);
}

TEST_F(CongestionAlone, StaysWithinThePeersBufferWhileThePeerIsTheDelay) {
  for (int left = 50; left > 0; --left) round(10 * min_rtt, after_poll_gap);
  EXPECT_EQ(congestion.limit(), ack_of(0).buffer_share);
}

TEST_F(CongestionAlone, SendsBulkInWholeBurstsThatAHostsOwnJitterDoesNotShrink) {
  congestion = {{.host_jitter = 200us, .least_rtt = min_rtt - 25us}, now};
  for (int left = 50; left > 0; --left) round(min_rtt + 40us);
  ASSERT_EQ(congestion.limit(), 128U);  // the share of the peer's buffer
  EXPECT_EQ(congestion.bulk_allowance(0, 44), 44);
  EXPECT_EQ(congestion.bulk_allowance(128 - 32, 44), 32);
  EXPECT_EQ(congestion.bulk_allowance(128 - 31, 44), 0);
}

TEST_F(CongestionAlone, CompetesForAWhileWithAFlowThatKeepsTheQueueFull) {
  for (int left = 20; left > 0; --left) round(1ms);
  EXPECT_TRUE(congestion.is_loss_based());
  EXPECT_GE(congestion.limit(), Congestion::initial_window);
  now += 2s;
  round(min_rtt);
  EXPECT_FALSE(congestion.is_loss_based());
}

TEST_F(CongestionAlone, OnALongPathDecreasesOnceInARoundAndUndoesThatForReordering) {
  congestion = {{.least_rtt = 20ms}, now};
  EXPECT_EQ(round(20ms), 64U);
  EXPECT_EQ(round(25ms), 128U);
  EXPECT_EQ(congestion.tokens(), 16);  // two milliseconds' worth
  lose();
  lose();
  EXPECT_EQ(congestion.limit(), 62U);
  congestion.on_findings({.not_lost = 1}, window, now);
  EXPECT_EQ(congestion.limit(), 62U);
  congestion.on_findings({.not_lost = 1}, window, now);
  EXPECT_EQ(congestion.limit(), 128U);
}

TEST_F(CongestionAlone, OnALongPathHeedsAnEcnMarkButNoTimeout) {
  congestion = {{.least_rtt = 20ms}, now};
  round(20ms);
  congestion.on_timeout(now);
  EXPECT_EQ(congestion.limit(), 64U);
  EXPECT_LT(round(20ms, ecn_echo), 64U);
}

}  // namespace
}  // namespace oriel::transport
