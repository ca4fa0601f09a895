// How long a closing connection waits, and what it says of the messages that it held.
#include <gtest/gtest.h>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;

/// Rank 0 leaves rank 1, whose host answers for it.
class Closing : public ::testing::Test {
 protected:
  Closing() {
    network[1].answers_probes = true;
    network.connect();
  }

  void send_message() { network[0].messages().send_detached(1, 1, {}); }
  void send_credit() {
    transport::Channel(connection, transport::Service::message_control, match::no_context)
        .post(match::ControlRecord::credit, 0, match::Control{});
  }
  void close_and_run(Duration duration) {
    network[0].endpoint().peers.close();
    network.run_for(duration);
  }
  void drop_all() {
    network.hook = [](const Frame& /*frame*/) { return Fate::drop; };
  }

  Network network{{.connect_timeout = 60s,
                   .liveness = {.host_timeout = transport::default_host_timeout},
                   .step = 2ms}};
  transport::Connection& connection = network[0].endpoint().peers.connection_to(1);
};

TEST_F(Closing, DeliversAMessageAfterAnOutage) {
  drop_all();
  send_message();
  close_and_run(14s);
  EXPECT_EQ(connection.error(), success);
  network.hook = nullptr;
  EXPECT_EQ(network.wait(network[1].messages().receive(0, 1, {})), success);
  network.run_for(1s);
  EXPECT_NE(connection.error(), success);
  EXPECT_FALSE(connection.lost_messages());
  EXPECT_TRUE(network[1].endpoint().peers.find(0)->has_peer_left());
}

TEST(FinalAck, CompletesAZeroCopySendInThePollThatEndsTheConnection) {
  Network network({.attaches_user_memory = true, .in_the_clear = {0, 1}});
  network.connect();
  const Data sent = pattern(20'000);
  Data buffer(sent.size());
  match::Receive& receive = network[1].messages().receive(0, 1, buffer);
  const match::Send& send = network[0].messages().send(1, 1, sent, false);
  ASSERT_TRUE(network.run_until([&] { return network[0].counters.frames_attached != 0; }));
  network[0].is_away = true;
  ASSERT_EQ(network.wait(receive), success);
  network[1].endpoint().peers.close();
  network.run_for(10ms);
  ASSERT_FALSE(send.done);
  network[0].is_away = false;
  network.settle();
  EXPECT_TRUE(network[0].endpoint().peers.find(1)->has_peer_left());
  EXPECT_TRUE(send.done);
  EXPECT_EQ(send.error, success);
}

TEST_F(Closing, KeepsAMessageForAStoppedPeerAndReportsItOnceTheHostIsCutOff) {
  network[1].is_away = true;
  send_message();
  close_and_run(70s);
  EXPECT_EQ(connection.error(), success);
  network.remove(1);
  network.run_for(30s);
  EXPECT_EQ(connection.error(), Errc::peer_lost);
  EXPECT_TRUE(connection.lost_messages());
}

TEST_F(Closing, DoesNotWaitForAStoppedPeerThatHasEveryMessage) {
  send_message();
  network.settle();
  network[1].is_away = true;
  close_and_run(2s);
  EXPECT_NE(connection.error(), success);
  EXPECT_FALSE(connection.lost_messages());
}

TEST_F(Closing, NeitherWaitsForCreditNorReportsIt) {
  send_message();
  network.settle();
  network[1].is_away = true;
  send_credit();
  close_and_run(2s);
  EXPECT_NE(connection.error(), success);
  EXPECT_FALSE(connection.lost_messages());
}

TEST_F(Closing, WaitsForACollectivesMessageButDoesNotReportIt) {
  network[1].is_away = true;
  ASSERT_EQ(network[0].endpoint().world.start_barrier(), success);
  ASSERT_EQ(network[0].endpoint().world.advance(), Errc::would_block);
  close_and_run(10s);
  EXPECT_EQ(connection.error(), success);
  network.remove(1);
  network.run_for(30s);
  EXPECT_EQ(connection.error(), Errc::peer_lost);
  EXPECT_FALSE(connection.lost_messages());
}

TEST(ClosingUnopened, DoesNotWaitForACollectivesMessage) {
  Network network({.started = 1, .connect_timeout = 60s, .step = 2ms});
  ASSERT_EQ(network[0].endpoint().world.start_barrier(), success);
  ASSERT_EQ(network[0].endpoint().world.advance(), Errc::would_block);
  network[0].endpoint().peers.close();
  network.run_for(2s);
  EXPECT_TRUE(network[0].endpoint().peers.is_closed());
  EXPECT_FALSE(network[0].endpoint().peers.find(1)->lost_messages());
}

TEST_F(Closing, ReportsNothingIfThePeerLeavesFirst) {
  network.hook = [](const Frame& frame) { return frame.from == 0 ? Fate::drop : Fate::deliver; };
  send_message();
  network[1].endpoint().peers.close();
  close_and_run(2s);
  EXPECT_TRUE(connection.has_peer_left());
  EXPECT_FALSE(connection.lost_messages());
}

TEST_F(Closing, ReportsAMessageToAPeerThatHasGivenThisSideUp) {
  network[0].is_away = true;
  network.run_for(30s);
  network[0].is_away = false;
  send_message();
  close_and_run(1s);
  EXPECT_EQ(connection.error(), Errc::peer_lost);
  EXPECT_FALSE(connection.has_peer_left());
  EXPECT_TRUE(connection.lost_messages());
}

}  // namespace
}  // namespace oriel::simulation
