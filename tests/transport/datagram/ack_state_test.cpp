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
    acks.on_ack_sent(true);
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
  acks.on_ack_sent(false);  // a data frame, which has no room for the SACK
  EXPECT_TRUE(acks.is_ack_due());
  ASSERT_EQ(acks.sack().size(), 1U);
  EXPECT_EQ(acks.sack()[0].first, first_sequence);
  EXPECT_EQ(acks.sack()[0].arrived, 0b10110U);
  EXPECT_EQ(receive(0), 3);
  EXPECT_EQ(receive(1), 0);
  EXPECT_EQ(send_ack().acknowledged, first_sequence + 3);
  EXPECT_EQ(counters.frames_reordered, 3U);
  EXPECT_EQ(counters.dropped_duplicate, 2U);
}

TEST_F(AckStateAlone, SacksTheBlocksThatChangedLastAmongThousandsOfFrames) {
  acks.on_established(4096);
  for (Sequence number = 4000; number > 0; number -= 10) receive(number);
  receive(3001);
  const Sack sack = acks.sack();
  ASSERT_EQ(sack.size(), SackBlock::most_in_ack);
  EXPECT_EQ(sack[0].first, first_sequence + 2944);
  EXPECT_EQ(sack[0].arrived >> 56, 0b11U);
  EXPECT_EQ(sack[1].first, first_sequence);

  int delivered = 0;
  for (Sequence number = 0; number < 4000; ++number) delivered += receive(number);
  EXPECT_EQ(delivered, 4001);
  EXPECT_TRUE(acks.sack().empty());
  EXPECT_EQ(pool.in_use(), 0U);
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
