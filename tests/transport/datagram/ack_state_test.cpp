#include "transport/datagram/ack_state.hpp"

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

class AckStateAlone : public WithFragments {
 protected:
  /// Receives the connection's frame `number`, and returns how many frames that delivers.
  int receive(Sequence number, std::uint8_t flags = 0, bool can_buffer = true) {
    FrameHeader header{};
    header.sequence = first_sequence + number;
    header.flags = flags;
    if (!acks.on_data(header, 0)) {
      acks.on_out_of_order(header.sequence, fragment(), can_buffer, counters);
      return 0;
    }
    int delivered = 1;
    while (acks.on_delivered(false)) ++delivered;
    return delivered;
  }
  FrameHeader send_ack() {
    FrameHeader header{};
    acks.write_ack(header, 0);
    acks.on_ack_sent();
    return header;
  }

  Counters counters;
  AckState acks{16};
};

TEST_F(AckStateAlone, DelaysTheAckOfAFrameInOrder) {
  EXPECT_EQ(receive(0), 1);
  acks.on_tick(start);
  acks.on_tick(start + max_ack_delay - Duration(1));
  EXPECT_TRUE(acks.is_ack_pending());
  EXPECT_FALSE(acks.is_ack_due());
  acks.on_tick(start + max_ack_delay);
  EXPECT_TRUE(acks.is_ack_due());
  EXPECT_EQ(send_ack().acknowledged, first_sequence + 1);
  EXPECT_FALSE(acks.is_ack_pending());
}

TEST_F(AckStateAlone, AcksEachQuarterOfTheWindowAtOnce) {
  for (Sequence number = 0; number < 8; ++number) {
    receive(number);
    ASSERT_EQ(acks.is_ack_due(), number % 4 == 3) << number;
    if (acks.is_ack_due()) send_ack();
  }
}

TEST_F(AckStateAlone, SacksWhatFollowsAGapAndDeliversItOnce) {
  for (const Sequence number : {4, 1, 2, 2}) EXPECT_EQ(receive(number), 0);
  EXPECT_TRUE(acks.is_ack_due());
  EXPECT_EQ(send_ack().sack, 0b1011U);
  EXPECT_EQ(receive(0), 3);
  EXPECT_EQ(receive(1), 0);
  const FrameHeader ack = send_ack();
  EXPECT_EQ(ack.acknowledged, first_sequence + 3);
  EXPECT_EQ(ack.sack, 1U);
  EXPECT_EQ(counters.frames_reordered, 3U);
  EXPECT_EQ(counters.dropped_duplicate, 2U);
}

TEST_F(AckStateAlone, BuffersNothingBeyondTheWindowOrWithoutRoom) {
  receive(16);
  receive(1, 0, false);
  EXPECT_EQ(counters.dropped_malformed, 1U);
  EXPECT_EQ(counters.dropped_no_room, 1U);
  EXPECT_EQ(pool.in_use(), 0U);
}

TEST_F(AckStateAlone, EchoesAMarkAndARetransmissionInTheNextAckOnly) {
  acks.on_ecn(true);
  receive(0, is_retransmission);
  EXPECT_EQ(send_ack().flags, ecn_echo | acks_retransmission);
  EXPECT_EQ(send_ack().flags, 0);
}

TEST_F(AckStateAlone, UnderBackpressureLeavesThePeerOneFrameToProbeWith) {
  EXPECT_TRUE(acks.set_backpressure(Backpressure::stop));
  EXPECT_FALSE(acks.set_backpressure(Backpressure::stop));
  EXPECT_EQ(receive(0), 0);
  EXPECT_EQ(send_ack().credit, 1);
  acks.set_backpressure(Backpressure::none);
  EXPECT_EQ(receive(0), 1);
  EXPECT_EQ(send_ack().credit, 16);
}

TEST_F(AckStateAlone, KeepsItsCumulativeAckFromTheEndUntilANewPeer) {
  receive(0);
  receive(2);
  acks.on_ended();
  EXPECT_EQ(pool.in_use(), 0U);
  EXPECT_EQ(send_ack().acknowledged, first_sequence + 1);
  acks.on_established();
  EXPECT_EQ(receive(0), 1);
}

}  // namespace
}  // namespace oriel::transport
