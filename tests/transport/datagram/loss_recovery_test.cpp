#include "transport/datagram/loss_recovery.hpp"

#include <vector>

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<Sequence>;

class LossRecoveryAlone : public WithFragments {
 protected:
  /// Until there is a sample.
  static constexpr Duration rtt = 1ms;

  void send(int frames, Rail rail = 0) {
    for (; frames > 0; --frames) window.push(fragment(), rail);
  }
  /// Acknowledges the first `count` frames, and those of the first 64 whose bits are set.
  LossRecovery::Findings ack(Sequence count, std::uint64_t bits = 0, std::uint8_t flags = 0) {
    const SackBlock block{first_sequence, bits};
    return recovery.on_ack(ack_of(count, flags), {&block, bits != 0 ? 1U : 0U}, now);
  }
  /// Returns which of the connection's frames are lost after `wait`, and retransmits them.
  Numbers retransmit(Duration wait = {}) {
    now += wait;
    if (recovery.is_recovering()) recovery.detect_losses(now);
    Numbers numbers;
    while (window.has_lost()) {
      SentFrame& sent = recovery.next_lost();
      numbers.push_back(sent.sequence - first_sequence);
      recovery.on_retransmitted(sent, sent.rail, now);
    }
    return numbers;
  }

  Time now = start;
  pools::RecyclingHeap heap;
  LossRecovery recovery{heap};
  SendWindow& window = recovery.window();
};

TEST_F(LossRecoveryAlone, ACumulativeAckFreesFramesAcrossTheWrap) {
  send(300);
  EXPECT_FALSE(window.is_valid_ack(first_sequence + 301));
  EXPECT_EQ(ack(290).lost, 0U);
  EXPECT_FALSE(window.is_valid_ack(first_sequence + 289));
  EXPECT_EQ(window.outstanding(), 10U);
  EXPECT_EQ(pool.in_use(), 10U);
  EXPECT_FALSE(recovery.is_recovering());
}

TEST_F(LossRecoveryAlone, AFrameIsLostOnceAQuarterOfARoundTripAfterItWasOvertaken) {
  send(6);
  ack(0, 0b1110);
  EXPECT_EQ(window.in_flight(), 3U);
  EXPECT_EQ(retransmit(rtt / 4 - Duration(1)), Numbers{});
  EXPECT_EQ(retransmit(Duration(1)), Numbers{0});
  ack(0, 0b111110);
  EXPECT_EQ(retransmit(rtt), Numbers{});
  send(1);  // it follows the retransmission, so it can show that that was lost too
  ack(0, 0b1111110);
  EXPECT_EQ(retransmit(rtt), Numbers{0});
  ack(7);
  EXPECT_FALSE(recovery.is_recovering());
}

TEST_F(LossRecoveryAlone, AFrameThatWasOnlyLateWidensTheReorderingWindow) {
  send(4);
  ack(0, 0b10);
  EXPECT_EQ(retransmit(300us), Numbers{0});
  now += 100us;
  EXPECT_EQ(ack(2).not_lost, 1U);
  ack(2, 0b1000);
  EXPECT_EQ(retransmit(799us), Numbers{});
  EXPECT_EQ(retransmit(1us), Numbers{2});
}

TEST_F(LossRecoveryAlone, FramesOnAnotherRailShowNoLoss) {
  send(2, 1);
  send(5, 0);
  ack(0, 0b1111100);
  EXPECT_EQ(retransmit(rtt), Numbers{});
  recovery.lose_rail(1);
  EXPECT_EQ(retransmit(), (Numbers{0, 1}));
}

TEST_F(LossRecoveryAlone, BlocksAndBitsOutsideTheWindowAreIgnored) {
  send(3);
  const std::array<SackBlock, 4> blocks{{{first_sequence - 64, ~0ULL},
                                         {first_sequence + 64, ~0ULL},
                                         {first_sequence + 1, ~0ULL},
                                         {first_sequence, ~0ULL << 3}}};
  recovery.on_ack(ack_of(0), blocks, now);
  EXPECT_EQ(window.in_flight(), 3U);
  EXPECT_FALSE(recovery.is_recovering());
}

TEST_F(LossRecoveryAlone, ATimeoutSendsOneProbeWhoseAckExposesTheOtherLosses) {
  send(4);
  EXPECT_EQ(recovery.on_timeout(), 1U);
  EXPECT_EQ(retransmit(), Numbers{3});
  EXPECT_EQ(window.in_flight(), 4U);
  ack(1, 0b1000, acks_retransmission);
  EXPECT_EQ(retransmit(rtt), (Numbers{1, 2}));
  EXPECT_EQ(recovery.on_timeout(), 2U);
  EXPECT_EQ(retransmit(), (Numbers{1, 2}));
}

TEST_F(LossRecoveryAlone, ATimeoutRetransmitsAFrameEvenIfAllAreKnownToHaveArrived) {
  send(2);
  ack(0, 0b10);
  ack(1);
  EXPECT_EQ(recovery.on_timeout(), 1U);
  EXPECT_EQ(retransmit(), Numbers{1});
}

TEST_F(LossRecoveryAlone, TheTimeoutDoublesUntilAnAckShowsLossAndNotDelay) {
  const Duration rto = RttEstimator().rto(0);
  send(3);
  EXPECT_FALSE(recovery.has_timed_out(start));
  EXPECT_TRUE(recovery.has_timed_out(start + rto));
  EXPECT_FALSE(recovery.has_timed_out(start + 3 * rto - Duration(1)));
  EXPECT_TRUE(recovery.has_timed_out(start + 3 * rto));
  ack(1);
  EXPECT_EQ(recovery.backoffs(), 2U);
  ack(2, 0, acks_retransmission);
  EXPECT_EQ(recovery.backoffs(), 0U);
}

TEST_F(LossRecoveryAlone, ARetransmittedFrameGivesNoRttSample) {
  for (const Sequence count : {1, 2}) {
    recovery.time_next_frame(start);
    send(1);
    recovery.set_send_time(start);
    if (count == 2) {
      recovery.on_timeout();
      retransmit();
    }
    now += 3ms;
    ack(count);
    EXPECT_EQ(recovery.smoothed_rtt(), 3ms);
  }
}

}  // namespace
}  // namespace oriel::transport
