// The udp wire on real sockets. Each test has a network namespace of its own.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/ip.h>
#include <poll.h>
#include <sched.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "drivers/udp/socket_wire.hpp"

namespace oriel::drivers::udp {
namespace {

using inet::SocketAddress;
using pools::FragmentPtr;
using testing::HasSubstr;
using Payload = std::vector<std::byte>;
using Payloads = std::vector<Payload>;

SocketAddress at(std::string_view text) { return SocketAddress::parse(text).value(); }

// Every byte of every payload differs from its neighbours in both.
Payloads payloads(const std::vector<std::size_t>& sizes) {
  Payloads made;
  for (const std::size_t size : sizes) {
    Payload& payload = made.emplace_back(size);
    for (std::size_t i = 0; i < size; ++i) payload[i] = std::byte((7 * made.size() + i) % 251);
  }
  return made;
}
Payloads payloads(std::size_t count, std::size_t size) {
  return payloads(std::vector(count, size));
}

bool is_readable(int descriptor, int milliseconds) {
  pollfd watched{descriptor, POLLIN, 0};
  return ::poll(&watched, 1, milliseconds) == 1;
}

// The message of the error, if it has this cause.
template <class Call>
std::string refusal(Errc cause, Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code() == cause ? error.what() : "another cause";
  }
  return "no error";
}

// One open wire. It listens at `address` if that is given.
struct End {
  explicit End(std::string_view name, std::string_view address = {}) : wire(name) {
    if (!address.empty()) wire.listen_at(at(address));
    driver = &wire.open(pool.emplace(wire.pool_sizes(512)), counters, {});
  }

  Route route_to(const SocketAddress& peer) {
    const Route route = wire.route_to("the peer", peer);
    driver->allow_gso(route);
    return route;
  }

  // Every other frame ends in a zero-copy segment.
  void send(Route route, const Payloads& all) {
    std::vector<FragmentPtr> frames;
    for (const Bytes payload : all) {
      const std::size_t own = frames.size() % 2 == 0 ? payload.size() : payload.size() / 3;
      frames.push_back(pool->take_copy(payload.first(own)));
      if (own != payload.size()) frames.back()->chain(pool->take_user(payload.subspan(own)));
      frames.back()->route = route;
    }
    driver->transmit(frames);
  }

  [[nodiscard]] bool wakes_a_sleeper(int milliseconds) const {
    std::array<pollfd, 2> both{
        {{driver->descriptor(), POLLIN, 0}, {driver->second_descriptor(), POLLIN, 0}}};
    return ::poll(both.data(), both.size(), milliseconds) > 0;
  }

  // Sends enough to take the lead from any other peer, and then finds nothing to receive.
  void make_busiest(Route route, End& peer) {
    for (int i = 0; i < 2 * ConnectedSocket::lead_needed; ++i) {
      send(route, payloads(1, 40));
      ASSERT_EQ(peer.receive(1).size(), 1);
    }
    std::array<FragmentPtr, 1> none;
    ASSERT_EQ(driver->receive(none), 0);
  }

  // Sends a frame, and returns the route by which `peer` answers it.
  Route introduce(Route route, End& peer) {
    send(route, payloads(1, 40));
    return peer.driver->add_reverse_route(*peer.receive_frames(1).at(0)).value();
  }

  // Gives up after a silence.
  std::vector<FragmentPtr> receive_frames(std::size_t wanted) {
    std::vector<FragmentPtr> frames;
    while (frames.size() < wanted) {
      std::array<FragmentPtr, burst_size> burst;
      const std::size_t count = driver->receive(burst);
      std::move(burst.begin(), burst.begin() + count, std::back_inserter(frames));
      if (count == 0 && !wakes_a_sleeper(5000)) break;
    }
    return frames;
  }
  Payloads receive(std::size_t wanted) {
    Payloads all;
    for (const FragmentPtr& frame : receive_frames(wanted)) {
      all.emplace_back(frame->data(), frame->data() + frame->size());
    }
    return all;
  }

  Counters counters;
  std::optional<pools::FragmentPool> pool;
  SocketWire wire;
  Driver* driver;
};

class UdpWire : public testing::Test {
 protected:
  // Nothing is behind wire1, so 198.18.0.9 is a host that never answers.
  void SetUp() override {
    if (::unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "needs a network namespace";
    ASSERT_TRUE(
        ip("link set lo mtu 1500 up\n"
           "link add wire0 mtu 1400 type veth peer name wire1\n"
           "link set wire0 addrgenmode none up\n"
           "link set wire1 addrgenmode none up\n"
           "address add 198.18.0.1/24 dev wire0\n"
           "address add fd00::1/64 dev wire0 nodad"));
    // The kernel adds an IPv6 address's local route later, from a work queue.
    ASSERT_EQ(std::system("PATH=$PATH:/usr/sbin:/sbin timeout 20 sh -c 'until ip -6 route show "
                          "table local | grep -q fd00::1; do sleep 0.01; done'"),
              0);
  }

  static bool ip(const std::string& commands) {
    return std::system(
               ("echo '" + commands + "' | PATH=$PATH:/usr/sbin:/sbin ip -batch -").c_str()) == 0;
  }

  // How many UDP packets this namespace has sent over IPv4. A GSO packet counts once.
  static long packets_sent() {
    std::ifstream figures("/proc/thread-self/net/snmp");
    std::string word;
    for (int seen = 0; seen < 2 && figures >> word;) seen += word == "Udp:" ? 1 : 0;
    long count = 0;
    figures >> word >> word >> word >> count;
    return count;
  }
};

// A server's address, and the one that its client dials.
struct Dialling {
  const char* listens;
  const char* dials;
};
void PrintTo(const Dialling& dialling, std::ostream* out) {
  *out << dialling.dials << " to " << dialling.listens;
}

class UdpFamilies : public UdpWire, public testing::WithParamInterface<Dialling> {
 protected:
  void SetUp() override {
    UdpWire::SetUp();
    if (IsSkipped()) return;
    server.emplace("udp", GetParam().listens);
    route = client.emplace("udp").route_to(at(GetParam().dials));
  }

  std::optional<End> server;
  std::optional<End> client;
  Route route = 0;
};
INSTANTIATE_TEST_SUITE_P(, UdpFamilies,
                         testing::Values(Dialling{"0.0.0.0:7000", "127.0.0.2:7000"},
                                         Dialling{"[::]:7000", "127.0.0.2:7000"},
                                         Dialling{"[::]:7000", "[fd00::1]:7000"},
                                         Dialling{"[::1]:7000", "[::1]:7000"}));

// Each burst meets a receiver that is laid out for the one before.
TEST_P(UdpFamilies, BurstsOfAnyShapeArriveWholeAndInOrder) {
  const std::size_t most = client->driver->path_info(route).max_payload;
  const std::size_t held = client->pool->in_use();
  for (const Payloads& burst :
       {payloads(1, 40), payloads(44, most), payloads(44, most), payloads(1, most),
        payloads(20, 1000), payloads(64, 1000), payloads(1, most), payloads(64, 60),
        payloads(64, most), payloads({most, most, 9, 700, 700, 701, 30, most, 3})}) {
    client->send(route, burst);
    EXPECT_TRUE(server->receive(burst.size()) == burst)
        << burst.size() << " of " << burst[0].size();
  }
  EXPECT_EQ(client->pool->in_use(), held);
  EXPECT_LE(server->pool->in_use(), BatchReceiver::fragments_held);
}

TEST_P(UdpFamilies, AServerAnswersFromTheAddressThatWasDialled) {
  client->send(route, payloads(1, 40));
  const std::vector<FragmentPtr> request = server->receive_frames(1);
  ASSERT_EQ(request.size(), 1);
  const Route back = server->driver->add_reverse_route(*request[0]).value();
  server->driver->allow_gso(back);
  server->send(back, payloads(3, 40));
  const std::vector<FragmentPtr> replies = client->receive_frames(3);
  ASSERT_EQ(replies.size(), 3);
  EXPECT_EQ(ReceiveSlot::flow_of(*replies[2]).peer.to_string(), GetParam().dials);
  EXPECT_EQ(client->driver->sender_of(*replies[0]), client->driver->sender_of(*replies[2]));
  EXPECT_NE(client->driver->sender_of(*replies[0]), server->driver->sender_of(*request[0]));
}

TEST_P(UdpFamilies, FramesAreEcnCapableAndACongestionMarkIsSeen) {
  const bool is_v4 = at(GetParam().dials).is_v4();
  client->send(route, payloads(1, 40));
  ASSERT_TRUE(is_readable(server->driver->descriptor(), 5000));
  ControlBuffer<128> control{};
  msghdr message{nullptr, 0, nullptr, 0, &control, sizeof control, 0};
  ASSERT_EQ(::recvmsg(server->driver->descriptor(), &message, MSG_PEEK), 0);
  int sent = -1;
  for_each_control_message(message, [&sent](const cmsghdr& entry) {
    if (is(entry, SOL_IP, IP_TOS)) sent = value_of<std::uint8_t>(entry);
    if (is(entry, SOL_IPV6, IPV6_TCLASS)) sent = value_of<int>(entry);
  });
  EXPECT_EQ(sent, IPTOS_ECN_ECT0);

  const int mark = IPTOS_ECN_CE;
  ASSERT_EQ(::setsockopt(client->driver->descriptor(), is_v4 ? SOL_IP : SOL_IPV6,
                         is_v4 ? IP_TOS : IPV6_TCLASS, &mark, sizeof mark),
            0);
  client->send(route, payloads(2, 40));
  std::vector<bool> marks;
  for (const FragmentPtr& frame : server->receive_frames(3)) marks.push_back(frame->is_marked);
  EXPECT_THAT(marks, testing::ElementsAre(false, true, true));
}

TEST_P(UdpFamilies, AClosedPortIsReportedForItsRouteAndCostsOtherPeersNothing) {
  const Route closed = client->route_to(at(GetParam().dials).with_port(7001));
  const Payloads sent = payloads(1, 100);
  client->send(closed, sent);
  ASSERT_TRUE(is_readable(client->driver->descriptor(), 5000));
  client->send(route, sent);  // the kernel fails this call, to report the error
  EXPECT_EQ(server->receive(1), sent);
  EXPECT_FALSE(client->driver->take_port_unreachable(route));
  const std::optional<PortUnreachable> quoted = client->driver->take_port_unreachable(closed);
  ASSERT_TRUE(quoted);
  EXPECT_TRUE(std::equal(quoted->begin(), quoted->end(), sent[0].begin()));

  client->send(closed, sent);
  ASSERT_TRUE(is_readable(client->driver->descriptor(), 5000));
  std::array<FragmentPtr, 1> none;
  EXPECT_EQ(client->driver->receive(none), 0);
  EXPECT_TRUE(client->driver->take_port_unreachable(closed));
  EXPECT_FALSE(is_readable(client->driver->descriptor(), 0)) << "a sleeper would spin";
}

TEST_P(UdpFamilies, TheConnectedSocketFollowsTheBusiestPeerAndNoPeerCanTell) {
  End other("udp", at(GetParam().listens).with_port(7001).to_string());
  const Route to_other = client->route_to(at(GetParam().dials).with_port(7001));
  const Route from_server = client->introduce(route, *server);
  const Route from_other = client->introduce(to_other, other);
  const auto expect_answer_on = [&](End& peer, Route back, int descriptor) {
    peer.send(back, payloads(3, 700));
    EXPECT_TRUE(is_readable(descriptor, 5000));
    EXPECT_EQ(client->receive(3), payloads(3, 700));
  };
  const auto sender_seen_by = [&](End& peer, Route to) {
    client->send(to, payloads(1, 40));
    return peer.driver->sender_of(*peer.receive_frames(1).at(0));
  };
  const Sender before = sender_seen_by(*server, route);

  client->make_busiest(route, *server);
  expect_answer_on(*server, from_server, client->driver->second_descriptor());
  expect_answer_on(other, from_other, client->driver->descriptor());
  EXPECT_EQ(sender_seen_by(*server, route), before);

  client->make_busiest(to_other, other);
  expect_answer_on(*server, from_server, client->driver->descriptor());
  expect_answer_on(other, from_other, client->driver->second_descriptor());
  EXPECT_EQ(sender_seen_by(*server, route), before);
}

TEST_P(UdpFamilies, TheBusiestClientIsStillAnsweredFromTheAddressThatItDialled) {
  const Route back = client->introduce(route, *server);
  server->make_busiest(back, *client);
  server->send(back, payloads(1, 40));
  EXPECT_EQ(ReceiveSlot::flow_of(*client->receive_frames(1).at(0)).peer.to_string(),
            GetParam().dials);
  client->send(route, payloads(2, 40));
  EXPECT_EQ(server->receive(2), payloads(2, 40));
}

TEST_P(UdpFamilies, TheBusiestPeersClosedPortIsReported) {
  client->make_busiest(route, *server);
  server.reset();
  client->send(route, payloads(1, 100));
  ASSERT_TRUE(is_readable(client->driver->second_descriptor(), 5000));
  std::array<FragmentPtr, 1> none;
  EXPECT_EQ(client->driver->receive(none), 0);
  EXPECT_TRUE(client->driver->take_port_unreachable(route));
  EXPECT_FALSE(client->wakes_a_sleeper(0)) << "a sleeper would spin";
}

TEST_F(UdpWire, TheBusiestPeerDoesNotStarveTheOthers) {
  End server("udp", "127.0.0.1:7000");
  End busy("udp");
  End quiet("udp");
  const Route from_busy = busy.route_to(at("127.0.0.1:7000"));
  server.make_busiest(busy.introduce(from_busy, server), busy);
  for (int turn = 0;; ++turn) {
    ASSERT_LT(turn, 20);
    busy.send(from_busy, payloads(2, 40));
    if (turn == 1) quiet.send(quiet.route_to(at("127.0.0.1:7000")), payloads(1, 50));
    if (server.receive(1).at(0).size() == 50) break;
  }
}

TEST_F(UdpWire, TheBusiestPeerIsStillReachedWhenTheSourceAddressGoes) {
  const std::string from = "route replace local 198.18.1.1 dev lo table local src ";
  ASSERT_TRUE(ip("address add 198.18.2.1/32 dev lo\n" + from + "198.18.2.1"));
  End server("udp", "0.0.0.0:7000");
  End client("udp");
  const Route route = client.route_to(at("198.18.1.1:7000"));
  client.make_busiest(route, server);
  ASSERT_TRUE(ip(from + "198.18.0.1\naddress del 198.18.2.1/32 dev lo"));
  client.send(route, payloads(1, 40));
  ASSERT_EQ(client.counters.dropped_no_room, 1);
  client.make_busiest(route, server);
  client.send(route, payloads(1, 40));
  EXPECT_TRUE(
      ReceiveSlot::flow_of(*server.receive_frames(1).at(0)).peer.has_ip_of(at("198.18.0.1:1")));
  EXPECT_EQ(client.counters.dropped_no_room, 1);
}

TEST_F(UdpWire, NoOtherSocketCanShareThePortOfTheConnectedOne) {
  End server("udp", "127.0.0.1:7000");
  End client("udp");
  server.make_busiest(client.introduce(client.route_to(at("127.0.0.1:7000")), server), client);
  const base::Descriptor third(::socket(AF_INET, SOCK_DGRAM, 0));
  const int on = 1;
  ASSERT_EQ(::setsockopt(third.get(), SOL_SOCKET, SO_REUSEPORT, &on, sizeof on), 0);
  const SocketAddress same = at("127.0.0.1:7000");
  EXPECT_NE(::bind(third.get(), same.get(), same.size()), 0);
}

TEST_P(UdpFamilies, FramesOverTheMtuAreDroppedAndNeverFragmented) {
  ASSERT_TRUE(ip("link set lo mtu 1280"));
  const Payloads sent = payloads({1300, 1300, 200, 1340, 1200, 1200});
  client->send(route, sent);
  EXPECT_TRUE(server->receive(3) == (Payloads{sent[2], sent[4], sent[5]}));
  EXPECT_EQ(client->counters.dropped_no_room, 3);
  EXPECT_FALSE(is_readable(client->driver->descriptor(), 0)) << "a sleeper would spin";
}

TEST_P(UdpFamilies, ALiveHostAnswersEachProbeOnceAndASilentOneNever) {
  const Route silent = client->route_to(at("198.18.0.9:7000"));
  for (int round = 0; round < 50; ++round) {  // far more than ICMP's rate limit allows
    client->driver->probe_host(silent);
    client->driver->probe_host(route);
    const Time deadline = Clock::now() + std::chrono::seconds(5);
    while (!client->driver->take_probe_reply(route)) ASSERT_LT(Clock::now(), deadline);
    EXPECT_FALSE(client->driver->take_probe_reply(route));
  }
  EXPECT_FALSE(client->driver->take_probe_reply(silent));
}

TEST_F(UdpWire, AFullBurstIsOnePacketOnlyForAPeerThatAcceptsGso) {
  End server("udp:lo");
  End client("udp:lo");
  ASSERT_EQ(client.driver->capabilities().burst_frames, 44);
  const Payloads burst = payloads(44, 1472);
  const Route route = client.wire.route_to("the peer", server.wire.candidates()[0]);
  client.send(route, burst);
  EXPECT_EQ(packets_sent(), 44);
  EXPECT_TRUE(server.receive(44) == burst);
  client.driver->allow_gso(route);
  client.send(route, burst);
  EXPECT_EQ(packets_sent(), 45);
  EXPECT_TRUE(server.receive(44) == burst);
}

TEST_F(UdpWire, AsksToBePolledWhileItHoldsFramesThatItsSocketNoLongerShows) {
  End server("udp:lo");
  End client("udp:lo");
  client.send(client.route_to(server.wire.candidates()[0]), payloads(burst_size + 1, 1000));
  ASSERT_EQ(server.receive(burst_size).size(), burst_size);
  EXPECT_FALSE(is_readable(server.driver->descriptor(), 0));
  EXPECT_TRUE(server.driver->needs_polling());
  ASSERT_EQ(server.receive(1).size(), 1);
  EXPECT_FALSE(server.driver->needs_polling());
}

// The kernel refuses GSO without checksums, as older ones do on a device that cannot compute them.
TEST_F(UdpWire, FramesGoOneByOneWhereTheKernelRefusesGso) {
  End server("udp:lo");
  End client("udp:lo");
  const int on = 1;
  ASSERT_EQ(::setsockopt(client.driver->descriptor(), SOL_SOCKET, SO_NO_CHECK, &on, sizeof on), 0);
  const Payloads burst = payloads(10, 1000);
  client.send(client.route_to(server.wire.candidates()[0]), burst);
  EXPECT_TRUE(server.receive(10) == burst);
  EXPECT_EQ(packets_sent(), 10);
}

TEST_F(UdpWire, SegmentsOfThePredictedSizeAreNotCopied) {
  End server("udp:lo");
  End client("udp:lo");
  Payload overflow(ReceiveSlot::largest_packet);
  ReceiveSlot slot(*server.pool, server.counters, 1472, most_gso_segments, overflow.data());
  msghdr message{};
  ASSERT_TRUE(slot.prepare({1400, 4}, message));
  client.send(client.route_to(server.wire.candidates()[0]), payloads({1400, 1400, 1400, 77}));
  ASSERT_TRUE(is_readable(server.driver->descriptor(), 5000));
  pools::FragmentQueue frames;
  const ssize_t size = ::recvmsg(server.driver->descriptor(), &message, 0);
  EXPECT_EQ(slot.unpack(message, size, frames), (ReceiveSlot::Layout{1400, 4}));
  EXPECT_EQ(frames.front()->data(), message.msg_iov[0].iov_base);
  EXPECT_EQ(frames.back()->data(), message.msg_iov[3].iov_base);
  EXPECT_EQ(frames.back()->size(), 77);
  EXPECT_TRUE(overflow == Payload(overflow.size()));
}

// 212,992 bytes is the kernel's default for `net.core.rmem_max`.
TEST_F(UdpWire, TheDefaultBufferHoldsAsManyFramesAsTheDriverSays) {
  End server("udp:lo,buffer=212992");
  End client("udp:lo");
  const std::size_t credit = server.driver->capabilities().receive_frames;
  EXPECT_GE(credit, 128);
  const Route route = client.wire.route_to("the peer", server.wire.candidates()[0]);
  const Payloads frame = payloads(1, 1472);
  const std::size_t total = 4 * credit;
  for (std::size_t sent = 0, received = 0; received < total;) {
    for (; sent < std::min(received + credit, total); ++sent) client.send(route, frame);
    const std::size_t count = server.receive(1).size();
    ASSERT_NE(count, 0) << "the socket has dropped frames";
    received += count;
  }
}

TEST_F(UdpWire, OfANamesAddressesTheFirstToProveTheKeyWinsAndNotTheFirstToAnswer) {
  End stranger("udp", "127.0.0.2:7000");
  End server("udp", "127.0.0.3:7000");
  End client("udp");
  const Route route = client.wire.route_to_any(
      "the server", std::array{at("127.0.0.2:7000"), at("127.0.0.3:7000")});
  const auto answer = [](End& end, std::size_t size) {
    const std::vector<FragmentPtr> request = end.receive_frames(1);
    ASSERT_EQ(request.size(), 1);
    end.send(end.driver->add_reverse_route(*request[0]).value(), payloads(1, size));
  };
  for (int left = 2; left > 0; --left) client.send(route, payloads(1, 40));
  answer(stranger, 10);
  EXPECT_EQ(client.receive(1), payloads(1, 10));
  answer(server, 20);
  const std::vector<FragmentPtr> proof = client.receive_frames(1);
  ASSERT_EQ(proof.size(), 1);
  client.driver->on_peer_proven(*proof[0]);

  answer(stranger, 10);
  answer(server, 20);
  EXPECT_EQ(client.receive(1), payloads(1, 20));
  client.send(route, payloads(1, 30));
  EXPECT_EQ(server.receive(1), payloads(1, 30));
  EXPECT_FALSE(is_readable(stranger.driver->descriptor(), 0));
}

TEST_F(UdpWire, EmptyAndOverlongDatagramsAreCountedAndDropped) {
  End server("udp:lo,mtu=1000");
  End client("udp:lo");
  const Route route = client.route_to(server.wire.candidates()[0]);
  for (const std::size_t size : {0, 973, 972}) client.send(route, payloads(1, size));
  EXPECT_EQ(server.receive(1), payloads(1, 972));
  EXPECT_EQ(server.counters.dropped_malformed, 2);
}

TEST_F(UdpWire, FramesWaitInTheSocketWhileThePoolIsEmpty) {
  End server("udp:lo");
  End client("udp:lo");
  pools::FragmentQueue taken;
  while (FragmentPtr one = server.pool->take_max(pools::Purpose::control)) {
    taken.push_back(std::move(one));
  }
  client.send(client.route_to(server.wire.candidates()[0]), payloads(5, 600));
  std::array<FragmentPtr, 1> none;
  EXPECT_EQ(server.driver->receive(none), 0);
  taken.clear();
  EXPECT_EQ(server.receive(5), payloads(5, 600));
}

TEST_F(UdpWire, AnInterfaceOrANetworkChoosesTheAddressAndTheMtu) {
  const auto chosen = [](const std::string& name) {
    const End end(name + ",port=7000");
    return end.wire.address() + " " + std::to_string(end.driver->capabilities().max_payload);
  };
  EXPECT_EQ(chosen("udp:wire0"), "udp 198.18.0.1:7000 1372");
  EXPECT_EQ(chosen("udp:198.18.0.0/15"), "udp 198.18.0.1:7000 1372");
  EXPECT_EQ(chosen("udp:fd00::/8"), "udp [fd00::1]:7000 1352");
  EXPECT_EQ(chosen("udp:127.0.0.1"), "udp 127.0.0.1:7000 1472");
  EXPECT_EQ(chosen("udp:lo,mtu=600"), "udp 127.0.0.1:7000 572");
}

TEST_F(UdpWire, RefusalsNameTheCauseAndWhatThereIs) {
  for (const char* name : {"udp:wire1", "udp:eth9", "udp:198.18.0.128/25", "udp:fe00::/7"}) {
    EXPECT_THAT(refusal(Errc::wire_unavailable, [name] { SocketWire{name}; }),
                HasSubstr("198.18.0.1/24 on wire0"));
  }
  for (const char* name : {"udp:198.18.0.0/33", "udp:wire0/24", "udp:fd00::/", "udp,mtu=575",
                           "udp,buffer=1", "udp,port=0", "udp,gso=off"}) {
    EXPECT_THAT(refusal(Errc::bad_option, [name] { SocketWire{name}; }), HasSubstr(name));
  }
  End first("udp:wire0", "0.0.0.0:7000");
  EXPECT_THAT(refusal(Errc::wire_unavailable, [] { End("udp", "198.18.0.1:7000"); }),
              HasSubstr("198.18.0.1:7000: Address already in use"));
  EXPECT_THAT(refusal(Errc::bad_option, [] { End("udp:wire0", "127.0.0.1:7000"); }),
              HasSubstr("cannot listen at 127.0.0.1"));
  EXPECT_THAT(refusal(Errc::peer_unreachable, [&] { first.route_to(at("198.19.0.1:7000")); }),
              HasSubstr("no route"));
  EXPECT_THAT(refusal(Errc::peer_unreachable, [&] { first.route_to(at("[fd00::2]:7000")); }),
              HasSubstr("is on IPv4"));
}

TEST(SocketAddress, ReadsWhatItWritesAndNothingElse) {
  for (const char* text : {"10.0.0.1:1", "[::]:65535", "[fd00::1]:7000", "[fe80::1%lo]:7000"}) {
    EXPECT_EQ(at(text).to_string(), text);
  }
  EXPECT_EQ(at("[::ffff:10.0.0.1]:5").to_string(), "10.0.0.1:5");
  for (const char* text :
       {"", ":", "10.0.0.1", "10.0.0.1:", "10.0.0.1:0", "10.0.0.1:65536", "10.1:5", "10.0.0.1:5x",
        "[10.0.0.1]:5", "::1:5", "[::1]", "[::1%]:5", "[]:5", "[fe80::1%none]:5", "localhost:5"}) {
    EXPECT_FALSE(SocketAddress::parse(text)) << text;
  }
}

}  // namespace
}  // namespace oriel::drivers::udp
