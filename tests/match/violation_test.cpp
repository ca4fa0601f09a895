// Message records that break the protocol cost their sender its connection, and nobody else a
// thing.
#include <gtest/gtest.h>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using match::Control;
using match::ControlRecord;
using match::Envelope;
using match::MessageInfo;
using match::MessageRecord;
using transport::Service;

/// Rank 1 writes its own records to rank 0. Rank 2 behaves.
class FaultyPeer : public testing::Test {
 public:
  FaultyPeer() {
    network.connect(1, 0);
    network.connect(2, 0);
  }

  template <class Kind, class... Body>
  void write(Service service, Kind kind, const Body&... body) {
    transport::Channel(network[1].endpoint().peers.connect(0), service, 0).post(kind, 0, body...);
  }
  template <class... Body>
  void write_message(MessageRecord kind, Tag tag, const Body&... body) {
    write(Service::messages, kind, Envelope{sequence++, tag}, body...);
  }
  void write_control(ControlRecord kind, std::uint32_t id = 0) {
    write(Service::message_control, kind, Control{0, id});
  }

  Errc state_of(Rank peer) {
    network.settle();
    return network[0].endpoint().peers.find(peer)->error();
  }
  void expect_only_it_is_refused() {
    EXPECT_EQ(state_of(1), Errc::protocol_violation);
    const Data sent = pattern(20'000);
    Data buffer(sent.size());
    network[2].messages().send(0, 99, sent, false);
    ASSERT_EQ(network.wait(receiver.receive(any_source, 99, buffer)), success);
    EXPECT_EQ(buffer, sent);
  }
  /// Gives rank 0 a sending side towards rank 1.
  void send_to_it() { ASSERT_TRUE(receiver.send_now(1, 0, {})); }
  std::uint64_t held() { return network[0].counters.unexpected_bytes; }

  Network network{{.ranks = 3}};
  match::Matcher& receiver = network[0].messages();
  transport::Sequence sequence = transport::first_sequence;
};

TEST_F(FaultyPeer, CannotWedgeReceivesWithTwoRendezvousRequestsOfOneId) {
  write_message(MessageRecord::request_to_send, 1, MessageInfo{100, 7});
  ASSERT_EQ(state_of(1), success);
  write_message(MessageRecord::request_to_send, 1, MessageInfo{100, 7});
  expect_only_it_is_refused();

  Data buffer(100);
  EXPECT_EQ(network.wait(receiver.receive(any_source, 1, buffer)), Errc::peer_lost);
  Status found;
  EXPECT_EQ(receiver.receiver().probe({}, found), Errc::would_block);
  EXPECT_EQ(held(), 0U);
}

TEST_F(FaultyPeer, CannotRepeatTheIdOfAClaimedMessage) {
  write_message(MessageRecord::request_to_send, 1, MessageInfo{100, 7});
  ASSERT_EQ(network.wait(receiver.claim(1, 1)), success);
  Data buffer(100);
  const match::Receive& receive = receiver.receive(any_source, 2, buffer);
  write_message(MessageRecord::request_to_send, 2, MessageInfo{100, 7});
  expect_only_it_is_refused();
  EXPECT_FALSE(receive.done);
}

TEST_F(FaultyPeer, CannotSendAPayloadBeforeItIsAskedFor) {
  write_message(MessageRecord::request_to_send, 1, MessageInfo{4, 7});
  write(Service::message_data, match::DataRecord::piece, match::Le32(7), match::Le32(0));
  expect_only_it_is_refused();
}

TEST_F(FaultyPeer, CannotOfferOutsideAScan) {
  Data buffer(100);
  const match::Receive& receive = receiver.receive(any_source, 1, buffer);
  write_message(MessageRecord::offer, 1, MessageInfo{100, 7}, match::Offer{});
  expect_only_it_is_refused();
  EXPECT_FALSE(receive.done);
}

TEST_F(FaultyPeer, CannotEndAScanThatNeverBegan) {
  write_message(MessageRecord::offers_end, 0);
  expect_only_it_is_refused();
}

TEST_F(FaultyPeer, CannotEndItsOwnScanBeforeTheAnswer) {
  send_to_it();
  write_control(ControlRecord::scan);
  write_control(ControlRecord::scan_end);
  expect_only_it_is_refused();
}

TEST_F(FaultyPeer, CannotAskForAWholeBacklogAtOnce) {
  send_to_it();
  write_control(ControlRecord::query, match::most_offers_asked + 1);
  expect_only_it_is_refused();
}

TEST_F(FaultyPeer, CannotBarItsSuccessorBySayingThatItHasLeft) {
  send_to_it();
  write_control(ControlRecord::context_closed);
  network.settle();
  ASSERT_EQ(network.wait(receiver.send(1, 1, {}, false)), Errc::peer_lost);
  network.restart(1);
  network.connect(1, 0);
  network.settle();
  EXPECT_EQ(network.wait(receiver.send(1, 1, {}, false)), success);
  EXPECT_EQ(network.wait(network[1].messages().receive(0, 1, {})), success);
}

TEST_F(FaultyPeer, HasItsOutOfOrderRecordsCountedUntilTheirTurn) {
  const transport::Sequence skipped = sequence++;
  for (Tag tag = 1; tag <= 10; ++tag) write_message(MessageRecord::eager, tag, match::Le64(tag));
  ASSERT_EQ(state_of(1), success);
  EXPECT_EQ(held(), 10 * (match::envelope_cost + 8));

  write(Service::messages, MessageRecord::eager, Envelope{skipped, 0});
  Data buffer(8);
  for (Tag tag = 0; tag <= 10; ++tag) {
    const match::Receive& receive = receiver.receive(1, any_tag, buffer);
    ASSERT_EQ(network.wait(receive), success);
    EXPECT_EQ(receive.status.tag, tag);
  }
  EXPECT_EQ(held(), 0U);
}

TEST_F(FaultyPeer, CannotSendMoreOutOfOrderRecordsThanItHasCreditFor) {
  ++sequence;
  std::uint64_t most_held = 0;
  for (int batch = 0; batch < 200 && state_of(1) == success; ++batch) {
    most_held = std::max(most_held, held());
    for (int record = 0; record < 10; ++record) write_message(MessageRecord::eager, 1);
  }
  EXPECT_GT(most_held, match::initial_credit);
  EXPECT_LE(most_held, 256U << 10);
  expect_only_it_is_refused();
  EXPECT_EQ(held(), 0U);
}

}  // namespace
}  // namespace oriel::simulation
