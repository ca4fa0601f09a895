// What a dataplane's client knows of its messages' fate. The test plays the dataplane.
#include <gtest/gtest.h>
#include <sys/socket.h>

#include "pools/segment.hpp"
#include "transport/relay/relay.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;

class Relayed : public ::testing::Test, public Receiver {
 protected:
  explicit Relayed(Role side = Role::rank) : role(side) {
    tell({RelayOp::opened, 0, 0, 1}, Le16(1000));
    run_for(1ms);
  }

  bool on_run(Connection& /*from*/, const RunHeader& /*run*/, Bytes /*records*/,
              pools::Fragment* /*frame*/) override {
    return true;
  }
  void on_lost(Rank /*peer*/, Errc /*cause*/) override {}

  Relay::Resources attach() {
    std::array<int, 2> ends{};
    ::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data());
    dataplanes_end = base::Descriptor(ends[1]);
    return {base::Descriptor(ends[0]), base::Descriptor(),
            pools::Mapping::shared(segment, sizeof(RelaySegment)),
            std::make_shared<pools::Arena>(4096), 1s};
  }
  template <class... Body>
  void tell(RelayHeader header, const Body&... body) {
    [[maybe_unused]] std::byte* at = write(completions.frame(), header);
    ((at = write(at, body)), ...);
    completions.publish(at - completions.frame());
  }
  void send(Service service) {
    Channel(connection, service, 0).post(0, 0);
    transport.transmit();
  }
  void lose_peer() {
    tell({RelayOp::lost, static_cast<std::uint8_t>(Errc::peer_lost)});
    run_for(1ms);
    ASSERT_EQ(connection.error(), Errc::peer_lost);
  }
  void run_for(Duration duration) {
    for (const Time end = now + duration; now < end;) transport.poll(now += 10ms);
  }

  Role role;
  Time now{1s};
  Counters counters;
  pools::FragmentPool pool{{.frames = 256, .for_ports = false}};
  base::Descriptor segment = pools::make_segment("line", sizeof(RelaySegment));
  pools::Mapping line = pools::Mapping::shared(segment, sizeof(RelaySegment));
  drivers::shm::RingWriter completions{
      reinterpret_cast<RelaySegment*>(line.bytes().data())->completions};
  base::Descriptor dataplanes_end;
  Relay relay{attach()};
  Transport transport{pool, counters};
  Peers& peers = transport.add_endpoint({{{}, 0, 1, {}}, *this, 1s, role},
                                        std::vector(2, Path{.relay = &relay}));
  Connection& connection = peers.connect(0);
};

TEST_F(Relayed, AMessageThatWasNotReportedDeliveredIsLostWithThePeer) {
  send(Service::messages);
  send(Service::messages);
  tell({RelayOp::delivered}, Delivery{1});
  lose_peer();
  EXPECT_TRUE(connection.lost_messages());
}

TEST_F(Relayed, AMessageIsNotLostWithARankThatLeftInGoodOrder) {
  send(Service::messages);
  tell({RelayOp::left});
  lose_peer();
  EXPECT_FALSE(connection.lost_messages());
}

class RelayedClient : public Relayed {
 protected:
  RelayedClient() : Relayed(Role::client) {}
};

TEST_F(RelayedClient, AMessageThatNeverReachedAServerThatLeftIsLost) {
  send(Service::messages);
  send(Service::messages);
  tell({RelayOp::delivered}, Delivery{1});
  tell({RelayOp::left});
  lose_peer();
  EXPECT_TRUE(connection.lost_messages());
}

TEST_F(RelayedClient, AMessageThatReachedAServerBeforeItLeftIsNotLost) {
  send(Service::messages);
  send(Service::message_control);
  tell({RelayOp::delivered}, Delivery{1});
  tell({RelayOp::left});
  lose_peer();
  EXPECT_FALSE(connection.lost_messages());
}

class RelayedServer : public Relayed {
 protected:
  RelayedServer() : Relayed(Role::server) {}
};

TEST_F(RelayedServer, AClientIsInTheTableFromItsOpeningUntilItIsLost) {
  tell({RelayOp::opened, 0, 1, 1}, Le16(1000));
  run_for(1ms);
  const PeerId first = peers.id_of(1);
  const Channel channel(peers.connection_to(1), Service::messages, 0);
  EXPECT_EQ(channel.connection().error(), success);

  tell({RelayOp::lost, static_cast<std::uint8_t>(Errc::peer_lost), 1});
  tell({RelayOp::opened, 0, 1, 2}, Le16(1000));
  run_for(1ms);
  EXPECT_EQ(transport.peer_table().find(first), nullptr);
  EXPECT_EQ(channel.connection().error(), success);

  tell({RelayOp::lost, static_cast<std::uint8_t>(Errc::peer_lost), 1});
  run_for(100ms);
  EXPECT_EQ(peers.find(1), nullptr);
  EXPECT_EQ(channel.connection().error(), Errc::peer_lost);
}

TEST_F(RelayedServer, AClientThatWasLostWithTheDataplaneKeepsThatCause) {
  tell({RelayOp::opened, 0, 1, 1}, Le16(1000));
  dataplanes_end = base::Descriptor();
  run_for(1s);
  EXPECT_EQ(peers.connect(1).error(), Errc::dataplane_lost);
}

TEST_F(Relayed, AMessageThatWasDeliveredIsNotLostWithTheDataplane) {
  send(Service::messages);
  send(Service::message_control);
  tell({RelayOp::delivered}, Delivery{1});
  dataplanes_end = base::Descriptor();
  run_for(1s);
  EXPECT_EQ(connection.error(), Errc::dataplane_lost);
  EXPECT_FALSE(connection.lost_messages());
}

TEST_F(Relayed, TheLeastRoundTripIsKnownFromTheFirstDelivery) {
  send(Service::window_requests);
  EXPECT_EQ(connection.stats().least_round_trip, Duration::max());
  tell({RelayOp::delivered}, Delivery{1, Duration(20ms).count()});
  run_for(1ms);
  EXPECT_EQ(connection.stats().least_round_trip, 20ms);
}

TEST_F(Relayed, ClosingWaitsForAMessageAndNotForCredit) {
  send(Service::messages);
  send(Service::message_control);
  connection.close();
  run_for(1min);
  EXPECT_EQ(connection.error(), success);
  tell({RelayOp::delivered}, Delivery{1});
  run_for(2s);
  EXPECT_NE(connection.error(), success);
  EXPECT_FALSE(connection.lost_messages());
}

}  // namespace
}  // namespace oriel::transport
