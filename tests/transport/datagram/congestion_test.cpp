#include "transport/datagram/congestion.hpp"

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;

class CongestionAlone : public WithFragments {
 protected:
  static constexpr std::size_t credit = 128;
  static constexpr Duration min_rtt = 100us;

  CongestionAlone() {
    congestion.on_rtt_sample(min_rtt, now);
    congestion.start(32, credit);
  }

  /// Returns whether the frame asks for an immediate ACK.
  bool send() {
    const bool asks = congestion.on_frame_sent(window, credit, now);
    window.push(fragment(), 0);
    return asks;
  }
  /// Fills the window, and has all of it acknowledged after `rtt`. Returns the new limit.
  std::size_t round(Duration rtt, std::uint8_t flags = 0) {
    while (window.in_flight() < congestion.limit()) send();
    now += rtt;
    window.acknowledge(window.next());
    congestion.on_ack(ack_of(window.next() - first_sequence, 0, flags), window, Time(), now);
    return congestion.limit();
  }

  Time now = start;
  SendWindow window;
  Congestion congestion;
};

TEST_F(CongestionAlone, TimesNothingUntilAFewFramesAreInFlight) {
  for (int frame = 0; frame < 3; ++frame) EXPECT_FALSE(send());
  EXPECT_FALSE(congestion.is_timing());
  EXPECT_TRUE(send());
  EXPECT_TRUE(congestion.is_timing());
}

TEST_F(CongestionAlone, GrowsToItsMaximumWhileThereIsNoQueue) {
  EXPECT_EQ(round(min_rtt), 34U);
  for (int left = 30; left > 0; --left) round(min_rtt);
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
  congestion.on_lost(1);
  EXPECT_EQ(round(min_rtt), 34U);
  congestion.on_lost(1);
  EXPECT_EQ(round(min_rtt + 10us), 23U);
}

TEST_F(CongestionAlone, ConsecutiveTimeoutsAreOneDecrease) {
  congestion.on_timeout(now);
  congestion.on_timeout(now);
  EXPECT_EQ(congestion.limit(), 22U);
  congestion.on_frame_received();
  congestion.on_timeout(now);
  EXPECT_LT(congestion.limit(), 22U);
}

TEST_F(CongestionAlone, PacesBelowOneFrame) {
  for (int left = 5; left > 0; --left) round(1ms);
  ASSERT_EQ(round(1ms), 0U);
  EXPECT_FALSE(congestion.on_tick(now + 900us));
  EXPECT_TRUE(congestion.on_tick(now + 1100us));
  EXPECT_EQ(congestion.limit(), 1U);
}

}  // namespace
}  // namespace oriel::transport
