#include "transport/datagram/loss_recovery.hpp"

#include <vector>

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<Sequence>;

class LossRecoveryAlone : public WithFragments {
 protected:
  void send(int frames, Rail rail = 0) {
    for (; frames > 0; --frames) window.push(fragment(), rail);
  }
  /// Returns which of the connection's frames were lost.
  Numbers retransmit() {
    Numbers numbers;
    for (const SentFrame* sent = nullptr; window.has_lost(); recovery.on_retransmitted()) {
      sent = &window.take_lost(sent);
      numbers.push_back(sent->sequence - first_sequence);
    }
    return numbers;
  }

  LossRecovery recovery;
  SendWindow& window = recovery.window();
};

TEST_F(LossRecoveryAlone, ACumulativeAckFreesFramesAcrossTheWrap) {
  send(300);
  EXPECT_FALSE(window.is_valid_ack(first_sequence + 301));
  EXPECT_EQ(recovery.on_ack(ack_of(290), start), 0U);
  EXPECT_FALSE(window.is_valid_ack(first_sequence + 289));
  EXPECT_EQ(window.outstanding(), 10U);
  EXPECT_EQ(pool.in_use(), 10U);
}

TEST_F(LossRecoveryAlone, TheSackOfTheThirdLaterFrameShowsALossOnce) {
  send(6);
  EXPECT_EQ(recovery.on_ack(ack_of(0, 0b11), start), 0U);
  EXPECT_EQ(recovery.on_ack(ack_of(0, 0b111), start), 1U);
  EXPECT_EQ(window.in_flight(), 2U);
  EXPECT_EQ(retransmit(), Numbers{0});
  EXPECT_EQ(recovery.on_ack(ack_of(0, 0b11111), start), 0U);
  send(3);  // these follow the retransmission, so they can show that it was lost too
  EXPECT_EQ(recovery.on_ack(ack_of(0, 0xff), start), 1U);
}

TEST_F(LossRecoveryAlone, FramesOnAnotherRailShowNoLoss) {
  send(2, 1);
  send(5, 0);
  EXPECT_EQ(recovery.on_ack(ack_of(0, 0b111110), start), 0U);
  window.lose_rail(1);
  EXPECT_EQ(retransmit(), (Numbers{0, 1}));
}

TEST_F(LossRecoveryAlone, ATimeoutRetransmitsTheHolesAndOneProbeThatASackCanCover) {
  send(200);
  recovery.on_ack(ack_of(0, 0b10), start);
  window.on_timeout();
  EXPECT_EQ(window.in_flight(), 0U);
  EXPECT_EQ(retransmit(), (Numbers{0, 1, sack_bits}));
}

TEST_F(LossRecoveryAlone, TheTimeoutDoublesUntilAnAckShowsLossAndNotDelay) {
  const Duration rto = RttEstimator().rto(0);
  send(3);
  EXPECT_FALSE(recovery.has_timed_out(start));
  EXPECT_TRUE(recovery.has_timed_out(start + rto));
  EXPECT_FALSE(recovery.has_timed_out(start + 3 * rto - Duration(1)));
  EXPECT_TRUE(recovery.has_timed_out(start + 3 * rto));
  recovery.on_ack(ack_of(1), start + 3 * rto);
  EXPECT_EQ(recovery.backoffs(), 2U);
  recovery.on_ack(ack_of(2, 0, acks_retransmission), start + 3 * rto);
  EXPECT_EQ(recovery.backoffs(), 0U);
}

TEST_F(LossRecoveryAlone, ARetransmittedFrameGivesNoRttSample) {
  for (const Sequence count : {1, 2}) {
    recovery.time_next_frame();
    send(1);
    recovery.set_send_time(start);
    if (count == 2) {
      window.on_timeout();
      retransmit();
    }
    recovery.on_ack(ack_of(count), start + count * 3ms);
    EXPECT_EQ(recovery.smoothed_rtt(), 3ms);
  }
}

TEST_F(LossRecoveryAlone, AnyProgressEndsAStall) {
  send(2);
  EXPECT_FALSE(recovery.has_stalled(start, 1s));
  recovery.on_ack(ack_of(1), start);
  EXPECT_FALSE(recovery.has_stalled(start + 1s, 1s));
  EXPECT_TRUE(recovery.has_stalled(start + 2s, 1s));
}

}  // namespace
}  // namespace oriel::transport
