// Peers that come and go: a server's clients, and a job's ranks at new addresses.
#include <gmock/gmock.h>

#include <deque>
#include <list>
#include <map>

#include "tests/simulation/heap.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;
using drivers::Route;
using ::testing::ElementsAre;

class Host;

/// What the hosts of one test share.
struct Lan {
  Time now{1s};
  pools::FragmentPool pool{{.frames = 512, .for_ports = false}};
  std::map<Route, Host*> hosts;
  Route addresses = 0;
};

/// A transport with one endpoint, and its driver. A route is the address of another host.
class Host final : public drivers::Driver, Receiver {
 public:
  Host(Lan& network, Role role, Rank rank, int ranks, Route peers_address = 0)
      : lan(network),
        peers(transport.add_endpoint(
            {{{}, rank, address + 1, Identity::random_nonce()}, *this, 60s, role},
            std::vector(ranks, Path{this, peers_address}))) {
    lan.hosts[address] = this;
  }
  ~Host() override { lan.hosts.erase(address); }

  void send(Rank to) { Channel(peers.connect(to), Service::messages, 0).post(0, 0); }
  [[nodiscard]] int descriptor() const noexcept override { return wakeup; }

  Lan& lan;
  Route address = lan.addresses++;
  bool is_mute = false;  ///< What it transmits is lost.
  bool is_away = false;  ///< It is not polled.
  int wakeup = -1;
  int routes = 0;
  int runs = 0;
  int losses = 0;
  Counters counters;
  Transport transport{lan.pool, counters};
  Peers& peers;

 private:
  [[nodiscard]] drivers::Capabilities capabilities() const noexcept override {
    return {.max_payload = 1400, .receive_frames = 64, .encrypts = true};
  }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override {
    std::size_t count = 0;
    for (; count < frames.size() && !arrivals_.empty(); arrivals_.pop_front()) {
      frames[count] = lan.pool.take_copy(arrivals_.front().second);
      frames[count++]->route = arrivals_.front().first;
    }
    return count;
  }
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override {
    for (pools::FragmentPtr& frame : frames) {
      const Bytes bytes = frame->bytes();
      if (const auto to = lan.hosts.find(frame->route); to != lan.hosts.end() && !is_mute) {
        to->second->arrivals_.emplace_back(address, std::vector(bytes.begin(), bytes.end()));
      }
      frame.reset();
    }
  }
  std::optional<Route> add_reverse_route(const pools::Fragment& frame) override {
    ++routes;
    return frame.route;
  }
  void remove_route(Route /*route*/) noexcept override { --routes; }
  bool on_run(Connection& /*from*/, const RunHeader& /*run*/, Bytes /*records*/,
              pools::Fragment* /*frame*/) override {
    return ++runs != 0;
  }
  void on_lost(Rank /*peer*/, Errc /*cause*/) override { ++losses; }

  std::deque<std::pair<Route, std::vector<std::byte>>> arrivals_;
};

class ComingAndGoing : public ::testing::Test {
 protected:
  void run_for(Duration duration, Duration step = 10ms) {
    for (const Time end = lan.now + duration; lan.now < end; lan.now += step) {
      for (const auto& [address, host] : lan.hosts) {
        if (!host->is_away) host->transport.poll(lan.now);
      }
    }
  }
  Host& start_server(int max_clients) {
    return hosts.emplace_back(lan, Role::server, server_rank, max_clients + 1);
  }
  Host& start_client() {
    Host& client = hosts.emplace_back(lan, Role::client, client_rank, 2);
    client.peers.connect(server_rank);
    run_for(50us, 10us);
    return client;
  }
  void end_last_client() {
    hosts.back().peers.close();
    run_for(400ms, 50ms);
    hosts.pop_back();
  }

  Lan lan;
  std::list<Host> hosts;
};

TEST_F(ComingAndGoing, AClientIsInTheTableFromItsAdmissionUntilItLeaves) {
  Host& server = start_server(1);
  const auto& table = server.transport.peer_table();
  EXPECT_EQ(server.peers.connect(1).error(), Errc::peer_lost);
  EXPECT_EQ(table.size(), 0U);

  start_client();
  const PeerId first = server.peers.id_of(1);
  ASSERT_NE(table.find(first), nullptr);
  EXPECT_EQ(table.find(first)->error(), success);

  end_last_client();
  EXPECT_EQ(server.losses, 1);
  EXPECT_EQ(table.size(), 0U);
  EXPECT_EQ(server.routes, 0);

  start_client();
  EXPECT_EQ(server.peers.id_of(1).slot, first.slot);
  EXPECT_EQ(table.find(first), nullptr);
}

TEST_F(ComingAndGoing, AChannelFollowsItsRankAndWhatItWritesBetweenClientsIsDropped) {
  Host& server = start_server(1);
  start_client();
  Channel channel(server.peers.connection_to(1), Service::messages, 0);
  end_last_client();
  EXPECT_EQ(channel.connection().error(), Errc::peer_lost);
  EXPECT_EQ(channel.connection().peer(), 1);
  run_for(3s);
  channel.post(0, 0);

  const Host& next = start_client();
  run_for(10ms);
  EXPECT_EQ(next.runs, 0);
  channel.post(0, 0);
  run_for(20ms);
  EXPECT_EQ(next.runs, 1);
}

TEST_F(ComingAndGoing, AClientThatNeverFinishesItsHandshakeTakesNoPlaceAndIsNotReported) {
  Host& server = start_server(1);
  Host& client = hosts.emplace_back(lan, Role::client, client_rank, 2);
  client.peers.connect(server_rank);
  client.is_away = true;
  run_for(1s);
  EXPECT_EQ(server.transport.peer_table().size(), 0U);
  EXPECT_EQ(server.routes, 0);
  EXPECT_EQ(server.peers.connection_to(1).error(), Errc::peer_lost);
  EXPECT_EQ(server.losses, 0);
}

TEST_F(ComingAndGoing, AClientMayResumeItsHandshakeAtAnyTime) {
  Host& server = start_server(1);
  Host& client = hosts.emplace_back(lan, Role::client, client_rank, 2);
  client.send(server_rank);
  client.is_away = true;
  run_for(11s);
  client.is_away = false;
  run_for(1s);
  EXPECT_EQ(server.runs, 1);
  EXPECT_EQ(client.peers.find(server_rank)->error(), success);
}

TEST_F(ComingAndGoing, AClientThatWasGivenUpForDeadLearnsOfThatFromItsNextFrame) {
  Host& server = start_server(1);
  Host& client = start_client();
  run_for(100ms);
  server.peers.find(1)->fail(Errc::peer_lost);  // as a keepalive does, which sends no close
  run_for(100ms);
  start_client();
  end_last_client();
  const Host& successor = start_client();

  client.send(server_rank);
  run_for(1s);
  EXPECT_EQ(server.runs, 0);
  EXPECT_EQ(client.peers.find(server_rank)->error(), Errc::peer_lost);
  EXPECT_TRUE(client.peers.find(server_rank)->lost_messages());
  EXPECT_EQ(successor.losses, 0);
  EXPECT_EQ(server.routes, 1);
}

TEST_F(ComingAndGoing, AnIdleClientCostsUnderAKibibyteAndNothingOnceItIsRemoved) {
  constexpr int clients = 512;
  Host& server = start_server(clients);
  const std::size_t before = simulation::heap_in_use();
  for (int client = 0; client < clients; ++client) {
    start_client();
    hosts.pop_back();
  }
  ASSERT_EQ(server.transport.peer_table().size(), std::size_t{clients});
  const std::size_t each = (simulation::heap_in_use() - before) / clients;
  std::cout << each << " bytes for each\n";
  EXPECT_LT(each, 1024U);

  for (Rank rank = 1; rank <= clients; ++rank) {
    const Channel channel(server.peers.connection_to(rank), Service::messages, 0);
    server.peers.remove(rank);
  }
  run_for(3s);
  EXPECT_EQ(server.losses, clients);
  EXPECT_LT(simulation::heap_in_use(), before + clients * 64);
}

TEST_F(ComingAndGoing, MemoryStaysFlatWhileAThousandClientsPassBesideOneThatStays) {
  Host& server = start_server(4);
  Host& resident = start_client();
  const auto churn = [&](int clients) {
    for (; clients > 0; --clients) {
      start_client().send(server_rank);
      resident.send(server_rank);
      end_last_client();
    }
    return simulation::heap_in_use();
  };
  const std::size_t warm = churn(100);
  EXPECT_LT(churn(900), warm + 4096);
  EXPECT_EQ(server.runs, 2000);
  EXPECT_EQ(server.losses, 1000);
  EXPECT_EQ(server.transport.peer_table().slot_count(), 1U);
}

TEST_F(ComingAndGoing, ARankOfAJobComesBackAtAnotherAddress) {
  Host& stayer = hosts.emplace_back(lan, Role::rank, 0, 2, 1);
  hosts.emplace_back(lan, Role::rank, 1, 2);
  Channel channel(stayer.peers.connect(1), Service::messages, 0);
  run_for(50ms);
  const PeerId first = stayer.peers.id_of(1);
  hosts.pop_back();

  const Host& successor = hosts.emplace_back(lan, Role::rank, 1, 2);
  stayer.peers.add(1, {&stayer, successor.address}, stayer.peers.params()).connect();
  EXPECT_EQ(stayer.losses, 1);
  EXPECT_EQ(stayer.transport.peer_table().find(first), nullptr);
  channel.post(0, 0);
  run_for(100ms);
  EXPECT_EQ(successor.runs, 1);
}

TEST_F(ComingAndGoing, APeerOnANewWireAddsItsDescriptor) {
  Host& host = hosts.emplace_back(lan, Role::rank, 0, 2);
  Host& other_wire = hosts.emplace_back(lan, Role::rank, 0, 1);
  host.wakeup = 7;
  Wakeups wakeups;
  const auto needs_polling = [&] {
    wakeups.clear();
    host.transport.add_wakeups(wakeups);
    return wakeups.needs_polling;
  };
  EXPECT_FALSE(needs_polling());
  host.peers.add(1, {&other_wire}, host.peers.params());
  EXPECT_TRUE(needs_polling());
  other_wire.wakeup = 8;
  EXPECT_FALSE(needs_polling());
  EXPECT_THAT(wakeups.descriptors,
              ElementsAre(testing::Field(&pollfd::fd, 7), testing::Field(&pollfd::fd, 8)));
}

TEST_F(ComingAndGoing, ASleeperChecksItsPeersLessOftenWhileNoFrameMoves) {
  Host& server = start_server(1);
  Host& client = start_client();
  // From the next check to the wake-up for the one after it.
  const auto interval = [&] {
    const Time last = server.transport.last_liveness_check();
    while (server.transport.last_liveness_check() == last) run_for(10ms);
    Wakeups wakeups;
    server.transport.add_wakeups(wakeups);
    return wakeups.deadline - server.transport.last_liveness_check();
  };
  run_for(500ms);
  EXPECT_EQ(interval(), 250ms);
  client.send(server_rank);
  EXPECT_EQ(interval(), 100ms);
  EXPECT_EQ(interval(), 250ms);
}

class AServerLeaves : public ComingAndGoing {
 protected:
  void leave() {
    server.is_mute = false;
    server.peers.close();
    run_for(2s);
    client.is_away = false;
    run_for(100ms);
    ASSERT_TRUE(to_server.has_peer_left());
  }

  Host& server = start_server(1);
  Host& client = start_client();
  Connection& to_server = client.peers.connection_to(server_rank);
};

TEST_F(AServerLeaves, AndAMessageThatNeverReachedItIsLost) {
  client.is_mute = true;
  client.send(server_rank);
  leave();
  EXPECT_EQ(server.runs, 0);
  EXPECT_TRUE(to_server.lost_messages());
}

TEST_F(AServerLeaves, AndAMessageWrittenBeforeItsClientHeardOfThatIsLost) {
  client.is_away = true;
  server.peers.close();
  run_for(2s);
  client.send(server_rank);
  leave();
  EXPECT_EQ(server.runs, 0);
  EXPECT_TRUE(to_server.lost_messages());
}

TEST_F(AServerLeaves, AndItsCloseAcknowledgesAMessageWhoseOwnAcknowledgementWasLost) {
  server.is_mute = true;
  client.send(server_rank);
  run_for(50ms);
  client.is_away = true;  // or a retransmission would elicit an ordinary ACK
  run_for(50ms);
  ASSERT_EQ(server.runs, 1);
  ASSERT_EQ(to_server.unconfirmed_message_frames(), 1U);
  leave();
  EXPECT_FALSE(to_server.lost_messages());
}

TEST_F(AServerLeaves, AndSoDoesItsAnswerToARetransmissionIfEveryCloseWasLost) {
  server.is_mute = true;
  client.send(server_rank);
  run_for(50ms);
  server.peers.close();
  run_for(2s);
  ASSERT_EQ(server.peers.find(1), nullptr);
  server.is_mute = false;
  run_for(100ms);
  ASSERT_TRUE(to_server.has_peer_left());
  EXPECT_FALSE(to_server.lost_messages());
}

TEST_F(AServerLeaves, AndCreditThatNeverReachedItIsNoLoss) {
  client.is_mute = true;
  Channel(to_server, Service::message_control, 0).post(0, 0);
  leave();
  EXPECT_FALSE(to_server.lost_messages());
}

}  // namespace
}  // namespace oriel::transport
