// The ethdev driver's frames, byte by byte, on a net_ring port that receives what it transmits.
#include <gtest/gtest.h>
#include <rte_ethdev.h>

#include <algorithm>
#include <array>
#include <vector>

#include "drivers/dpdk/ethdev_driver.hpp"
#include "tests/counted_number.hpp"

namespace oriel::drivers::dpdk {
namespace {

using pools::FragmentPtr;

// Expected frames are spelt out from the RFCs, sharing no code with the driver.
using Octets = std::vector<std::uint8_t>;

constexpr std::size_t ip_at = 14;
constexpr std::size_t ip_checksum_at = 24;
constexpr std::size_t ip_payload_at = 34;
constexpr std::size_t udp_checksum_at = 40;
constexpr std::uint8_t arp_request = 1;
constexpr std::uint8_t arp_reply = 2;
constexpr std::uint8_t echo_reply = 0;
constexpr std::uint8_t echo_request = 8;

Octets operator+(Octets front, const Octets& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Octets octets(const void* data, std::size_t size) {
  const auto* first = static_cast<const std::uint8_t*>(data);
  return {first, first + size};
}
Octets octets(Bytes bytes) { return octets(bytes.data(), bytes.size()); }
Bytes bytes_of(const Octets& data) { return std::as_bytes(std::span(data)); }
Octets mac_of(const inet::UdpAddress& address) { return octets(&address.mac, sizeof address.mac); }
Octets ip_of(const inet::UdpAddress& address) { return octets(&address.ip, sizeof address.ip); }
Octets port_of(const inet::UdpAddress& address) {
  return octets(&address.port, sizeof address.port);
}
Octets word(std::size_t value) {
  return {static_cast<std::uint8_t>(value >> 8), static_cast<std::uint8_t>(value)};
}

Octets pattern(std::size_t size) {
  Octets data(size);
  for (std::size_t i = 0; i < size; ++i) data[i] = static_cast<std::uint8_t>(7 * i + size);
  return data;
}

Octets padded(Octets frame) {
  frame.resize(std::max<std::size_t>(frame.size(), 60));
  return frame;
}

Octets patched(Octets frame, std::size_t at, const Octets& patch) {
  std::copy(patch.begin(), patch.end(), &frame.at(at));
  return frame;
}

std::size_t internet_sum(const Octets& data) {
  std::size_t sum = 0;
  for (std::size_t i = 0; i < data.size(); ++i) sum += data[i] << (i % 2 == 0 ? 8 : 0);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return sum;
}

Octets with_ip_checksum(const Octets& frame) {
  const Octets blank = patched(frame, ip_checksum_at, word(0));
  return patched(blank, ip_checksum_at, word(~internet_sum(octets(&blank[ip_at], 20))));
}

Octets ip_frame(const inet::UdpAddress& from, const inet::UdpAddress& to, std::uint8_t protocol,
                const Octets& body) {
  return with_ip_checksum(mac_of(to) + mac_of(from) + Octets{8, 0, 0x45, 0} +
                          word(20 + body.size()) + Octets{0, 0, 0x40, 0, 64, protocol, 0, 0} +
                          ip_of(from) + ip_of(to) + body);
}

Octets udp_frame(const inet::UdpAddress& from, const inet::UdpAddress& to, const Octets& payload) {
  return ip_frame(from, to, IPPROTO_UDP,
                  port_of(from) + port_of(to) + word(8 + payload.size()) + word(0) + payload);
}

Octets echo_frame(const inet::UdpAddress& from, const inet::UdpAddress& to, std::uint8_t type,
                  const Octets& data) {
  const Octets echo = Octets{type, 0, 0, 0, 0x12, 0x34, 0, 1} + data;
  return ip_frame(from, to, IPPROTO_ICMP, patched(echo, 2, word(~internet_sum(echo))));
}

Octets arp_frame(const inet::UdpAddress& from, const inet::UdpAddress& to, std::uint8_t operation) {
  const bool asks = operation == arp_request;
  return padded((asks ? Octets(6, 0xff) : mac_of(to)) + mac_of(from) +
                Octets{8, 6, 0, 1, 8, 0, 6, 4, 0, operation} + mac_of(from) + ip_of(from) +
                (asks ? Octets(6, 0) : mac_of(to)) + ip_of(to));
}

inet::UdpAddress address_of(std::uint8_t host) {
  return {{{2, 0, 0, 0, 0, host}},
          rte_cpu_to_be_32(RTE_IPV4(192, 0, 2, host)),
          rte_cpu_to_be_16(static_cast<std::uint16_t>(50'000 + host))};
}

class Ethdev : public testing::Test {
 public:
  using Frames = std::vector<Octets>;

  void SetUp() override { open(true); }
  void TearDown() override {
    EXPECT_EQ(on_wire(), Frames{}) << "the driver sent more than the test expected";
    driver.reset();
    EXPECT_EQ(pool.in_use(), 0U);
  }

  void open(bool owns_address, bool yields = false) {
    driver = std::make_unique<EthdevDriver>(EthdevConfig{.self = self,
                                                         .attaches_user_memory = true,
                                                         .owns_address = owns_address,
                                                         .yields_to_congestion = yields,
                                                         .reaches_other_hosts = true},
                                            pool, counters);
    auto port = std::make_unique<Port>("net_ring", "", ReceivePools{pool.receive_pool()});
    port_id = port->id();
    self.mac = port->mac();
    route = driver->add_route(driver->add_port(std::move(port)), {{}, peer.ip, peer.port});
  }

  /// Lets the driver receive `frame`, and returns the payloads that it passes up.
  Frames deliver(const Octets& frame) {
    rte_mbuf* mbuf = &pool.take_copy(bytes_of(frame)).release()->mbuf;
    EXPECT_EQ(rte_eth_tx_burst(port_id, 0, &mbuf, 1), 1);
    std::array<FragmentPtr, burst_size> arrivals;
    Frames payloads(driver->receive(arrivals));
    for (std::size_t i = 0; i < payloads.size(); ++i) payloads[i] = octets(arrivals[i]->bytes());
    return payloads;
  }

  /// Takes what the driver has sent off the ring.
  Frames on_wire() const {
    std::array<rte_mbuf*, 1024> mbufs;
    Frames frames(rte_eth_rx_burst(port_id, 0, mbufs.data(), mbufs.size()));
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const FragmentPtr frame = pools::Fragment::adopt(mbufs[i]);
      frames[i] = octets(frame->bytes()) + octets(frame->tail());
    }
    return frames;
  }

  FragmentPtr fragment(const Octets& payload) { return pool.take_copy(bytes_of(payload)); }
  void send(FragmentPtr frame) const {
    frame->route = route;
    driver->transmit({&frame, 1});
  }
  void resolve() { deliver(arp_frame(peer, self, arp_reply)); }

  inet::UdpAddress self = address_of(1);
  inet::UdpAddress peer = address_of(2);
  inet::UdpAddress stranger = address_of(3);
  Counters counters;
  pools::FragmentPool pool{{}};
  std::unique_ptr<EthdevDriver> driver;
  std::uint16_t port_id = 0;
  Route route = 0;
};

TEST_F(Ethdev, AsksByArpOnFirstUseAndSendsTheWaitingFrameOnTheReply) {
  send(fragment(pattern(32)));
  EXPECT_EQ(on_wire(), Frames{arp_frame(self, peer, arp_request)});
  resolve();
  EXPECT_EQ(on_wire(), Frames{udp_frame(self, peer, pattern(32))});
  send(fragment(pattern(33)));
  EXPECT_EQ(on_wire(), Frames{udp_frame(self, peer, pattern(33))});
}

TEST_F(Ethdev, AsksAgainAndKeepsTheLatestFrameUntilTheRightHostReplies) {
  send(fragment(pattern(32)));
  send(fragment(pattern(40)));
  EXPECT_EQ(on_wire(), Frames(2, arp_frame(self, peer, arp_request)));
  deliver(arp_frame(stranger, self, arp_reply));
  EXPECT_EQ(on_wire(), Frames{});
  resolve();
  EXPECT_EQ(on_wire(), Frames{udp_frame(self, peer, pattern(40))});
}

TEST_F(Ethdev, SendsThroughAGatewayToItsMacAddressAndThePeersIp) {
  const inet::UdpAddress& gateway = stranger;
  route = driver->add_route_through(gateway.ip, 0, {{}, peer.ip, peer.port});
  send(fragment(pattern(32)));
  EXPECT_EQ(on_wire(), Frames{arp_frame(self, gateway, arp_request)});
  resolve();
  EXPECT_EQ(on_wire(), Frames{});
  deliver(arp_frame(gateway, self, arp_reply));
  EXPECT_EQ(on_wire(), Frames{udp_frame(self, {gateway.mac, peer.ip, peer.port}, pattern(32))});
}

TEST_F(Ethdev, JoinsAFrameThatThePortSplitUnlessItIsTooLong) {
  for (const std::size_t size : {1500, 2500}) {
    const Octets whole = udp_frame(peer, self, pattern(size));
    FragmentPtr split = fragment(octets(whole.data(), 1024));
    split->chain(fragment(octets(&whole[1024], whole.size() - 1024)));
    rte_mbuf* mbuf = &split.release()->mbuf;
    ASSERT_EQ(rte_eth_tx_burst(port_id, 0, &mbuf, 1), 1);
  }
  std::array<FragmentPtr, burst_size> arrivals;
  ASSERT_EQ(driver->receive(arrivals), 1U);
  EXPECT_EQ(octets(arrivals[0]->bytes()), pattern(1500));
  EXPECT_EQ(counters.dropped_malformed, 1U);
}

TEST_F(Ethdev, AnswersArpForItsOwnAddressOnly) {
  deliver(arp_frame(peer, stranger, arp_request));
  EXPECT_EQ(on_wire(), Frames{});
  EXPECT_EQ(counters.dropped_foreign, 1U);
  deliver(arp_frame(peer, self, arp_request));
  EXPECT_EQ(on_wire(), Frames{arp_frame(self, peer, arp_reply)});
}

TEST_F(Ethdev, AnswersPingWithRightChecksumsAndPadsShortReplies) {
  for (const std::size_t size : {0, 1, 17, 18, 56, 57, 1472}) {
    EXPECT_EQ(deliver(echo_frame(peer, self, echo_request, pattern(size)) + Octets(3, 0xee)),
              Frames{});
    EXPECT_EQ(on_wire(), Frames{padded(echo_frame(self, peer, echo_reply, pattern(size)))}) << size;
  }
}

TEST_F(Ethdev, LeavesArpAndPingToAKernelThatOwnsTheAddress) {
  open(false);
  deliver(arp_frame(peer, self, arp_request));
  EXPECT_EQ(on_wire(), Frames{});
  deliver(echo_frame(peer, self, echo_request, pattern(56)));
  EXPECT_EQ(on_wire(), Frames{});
}

TEST_F(Ethdev, TakesNobodysWordForASmallerMtu) {
  const inet::UdpAddress router = address_of(9);
  const inet::UdpAddress far = address_of(77);
  const Route routed = driver->add_route_through(router.ip, 0, far);
  const Octets refused = udp_frame(self, far, pattern(1400));
  const Octets report = Octets{3, 4, 0, 0, 0, 0} + word(1200) + octets(&refused[ip_at], 60);
  deliver(ip_frame(router, self, IPPROTO_ICMP, patched(report, 2, word(~internet_sum(report)))));
  EXPECT_EQ(driver->path_info(routed).max_payload, 1472U);
  EXPECT_FALSE(driver->take_port_unreachable(routed));
}

TEST_F(Ethdev, KeepsTheStartOfAFrameThatFoundNobodyAtItsPort) {
  const Octets refused = udp_frame(self, peer, pattern(100));
  const auto bounce_after = [&](std::size_t quoted) {
    const Octets report = Octets{3, 3, 0, 0, 0, 0, 0, 0} + octets(&refused[ip_at], 28 + quoted);
    deliver(ip_frame(peer, self, IPPROTO_ICMP, patched(report, 2, word(~internet_sum(report)))));
    const std::optional<PortUnreachable> bounce = driver->take_port_unreachable(route);
    return bounce ? octets(*bounce) : Octets();
  };
  EXPECT_EQ(bounce_after(sizeof(PortUnreachable) - 2), Octets{});
  EXPECT_EQ(bounce_after(60), octets(&refused[ip_at + 28], sizeof(PortUnreachable)));
}

// A server relies on this to follow a client to another address.
TEST_F(Ethdev, GivesTheRouteThatWasFreedLastToTheNextSender) {
  const auto route_to = [&](const inet::UdpAddress& sender) {
    const FragmentPtr frame = fragment(udp_frame(sender, self, pattern(100)));
    EXPECT_EQ(inet::unwrap(*frame, self), inet::FrameClass::datagram);
    return driver->add_reverse_route(*frame).value();
  };
  const Route other = route_to(peer);
  route = route_to(peer);
  driver->remove_route(other);
  driver->remove_route(route);
  EXPECT_EQ(route_to(stranger), route);
  send(fragment(pattern(100)));
  EXPECT_EQ(on_wire(), Frames{udp_frame(self, stranger, pattern(100))});
}

TEST_F(Ethdev, AppliesArpAndIcmpToARoutesNewPeerAndNotToItsLast) {
  const FragmentPtr hello = fragment(udp_frame(stranger, self, pattern(100)));
  ASSERT_EQ(inet::unwrap(*hello, self), inet::FrameClass::datagram);
  driver->remove_route(route);
  ASSERT_EQ(driver->add_reverse_route(*hello), route);
  const auto is_refused_by = [&](const inet::UdpAddress& host) {
    const Octets refused = udp_frame(self, host, pattern(100));
    const Octets report = Octets{3, 3, 0, 0, 0, 0, 0, 0} + octets(&refused[ip_at], 88);
    deliver(ip_frame(host, self, IPPROTO_ICMP, patched(report, 2, word(~internet_sum(report)))));
    return driver->take_port_unreachable(route).has_value();
  };
  EXPECT_FALSE(is_refused_by(peer));
  EXPECT_TRUE(is_refused_by(stranger));

  stranger.mac = address_of(4).mac;
  deliver(arp_frame(stranger, self, arp_reply));
  resolve();
  send(fragment(pattern(100)));
  EXPECT_EQ(on_wire(), Frames{udp_frame(self, stranger, pattern(100))});
}

TEST(RoutesByAddress, AreFoundWithoutVisitingTheOthers) {
  using test::CountedNumber;
  constexpr Route routes = 4096;
  base::SecondaryIndex<CountedNumber> index;
  for (Route route = 0; route < routes; ++route) index.add(route, {route / 2});
  CountedNumber::comparisons = 0;
  index.change(7, {3}, {1000});
  std::vector<Route> found;
  index.for_each({1000}, [&](Route route) { found.push_back(route); });
  EXPECT_EQ(found, (std::vector<Route>{7, 2000, 2001}));
  EXPECT_LT(CountedNumber::comparisons, routes / 32);
}

TEST_F(Ethdev, InvitesEcnMarksAndReportsThem) {
  constexpr std::size_t service_at = ip_at + 1;
  open(true, true);
  deliver(arp_frame(peer, self, arp_reply));
  send(fragment(pattern(100)));
  EXPECT_EQ(
      on_wire(),
      Frames{with_ip_checksum(patched(udp_frame(self, peer, pattern(100)), service_at, {2}))});
  for (const std::uint8_t ecn : Octets{3, 0, 1, 2}) {
    const Octets arrival = patched(udp_frame(peer, self, pattern(100)), service_at, {ecn});
    const FragmentPtr frame = fragment(with_ip_checksum(arrival));
    ASSERT_EQ(inet::unwrap(*frame, self), inet::FrameClass::datagram);
    EXPECT_EQ(frame->is_marked, ecn == 3);
  }
}

TEST_F(Ethdev, TrimsPaddingFromDatagrams) {
  for (std::size_t size = 0; size <= 20; ++size) {
    EXPECT_EQ(deliver(padded(udp_frame(peer, self, pattern(size)))), Frames{pattern(size)});
  }
}

TEST_F(Ethdev, WritesValidHeadersAtEveryLength) {
  resolve();
  ASSERT_EQ(driver->capabilities().max_payload, 1472U);
  for (std::size_t size = 18; size <= 1472; ++size) {
    send(fragment(pattern(size)));
    ASSERT_EQ(on_wire(), Frames{udp_frame(self, peer, pattern(size))}) << size;
  }
}

TEST_F(Ethdev, CountsAndDropsMalformedFrames) {
  const Octets valid = udp_frame(peer, self, pattern(32));
  const std::vector<std::pair<const char*, Octets>> cases{
      {"shorter than the headers", octets(valid.data(), 41)},
      {"cut short", octets(valid.data(), valid.size() - 1)},
      {"wrong IP checksum", patched(valid, ip_at + 8, {63})},
      {"IP length too small", with_ip_checksum(patched(valid, ip_at + 2, word(27)))},
      {"UDP length too small", patched(valid, ip_payload_at + 4, word(39))},
      {"UDP length too large", patched(valid, ip_payload_at + 4, word(41))}};
  for (const auto& [name, frame] : cases) {
    EXPECT_EQ(deliver(frame), Frames{}) << name;
    EXPECT_EQ(std::exchange(counters.dropped_malformed, 0), 1U) << name;
  }
  EXPECT_EQ(counters.dropped_foreign, 0U);
  EXPECT_EQ(deliver(valid), Frames{pattern(32)});
}

TEST_F(Ethdev, CountsAndDropsForeignFrames) {
  const Octets valid = udp_frame(peer, self, pattern(32));
  const Octets ping = echo_frame(peer, self, echo_request, pattern(32));
  const std::vector<std::pair<const char*, Octets>> cases{
      {"IPv6", patched(valid, ip_at - 2, word(0x86dd))},
      {"another address", udp_frame(peer, {self.mac, stranger.ip, self.port}, pattern(32))},
      {"another port", udp_frame(peer, {self.mac, self.ip, stranger.port}, pattern(32))},
      {"TCP", with_ip_checksum(patched(valid, ip_at + 9, {IPPROTO_TCP}))},
      {"IP options", with_ip_checksum(patched(valid, ip_at, {0x46}))},
      {"first fragment", with_ip_checksum(patched(valid, ip_at + 6, word(0x2000)))},
      {"later fragment", with_ip_checksum(patched(valid, ip_at + 6, word(1)))},
      {"echo reply", echo_frame(peer, self, echo_reply, pattern(32))},
      {"damaged ping", patched(ping, ip_payload_at + 4, {0})}};
  for (const auto& [name, frame] : cases) {
    EXPECT_EQ(deliver(frame), Frames{}) << name;
    EXPECT_EQ(std::exchange(counters.dropped_foreign, 0), 1U) << name;
  }
  EXPECT_EQ(counters.dropped_malformed, 0U);
}

TEST_F(Ethdev, HandsAttachedMemoryToThePortWithoutACopy) {
  resolve();
  const Octets memory = pattern(1200);
  FragmentPtr frame = fragment(pattern(32));
  frame->chain(pool.take_user(bytes_of(memory)));
  const pools::Fragment& on_ring = *frame;
  send(std::move(frame));
  EXPECT_EQ(on_ring.tail().data(), bytes_of(memory).data());
  EXPECT_EQ(on_wire(), Frames{udp_frame(self, peer, pattern(32) + memory)});
}

TEST_F(Ethdev, CopiesAttachedMemoryThatMustWaitForArp) {
  Octets memory = pattern(1200);
  FragmentPtr frame = fragment(pattern(32));
  frame->chain(pool.take_user(bytes_of(memory)));
  send(std::move(frame));
  std::ranges::fill(memory, 0);
  on_wire();
  resolve();
  EXPECT_EQ(on_wire(), Frames{udp_frame(self, peer, pattern(32) + pattern(1200))});
}

TEST_F(Ethdev, CountsAndFreesWhatAFullPortRefuses) {
  constexpr std::size_t more_than_the_ring = 1100;
  resolve();
  for (std::size_t i = 0; i < more_than_the_ring; ++i) send(fragment(pattern(32)));
  EXPECT_GT(counters.dropped_no_room, 0U);
  EXPECT_EQ(on_wire().size() + counters.dropped_no_room, more_than_the_ring);
}

TEST(UdpTemplate, LeavesToThePortExactlyTheChecksumsThatItOffloads) {
  pools::FragmentPool pool({.frames = 256});
  const inet::UdpAddress from = address_of(1);
  const inet::UdpAddress to = address_of(2);
  const Octets payload = pattern(100);
  const Octets pseudo_header = ip_of(from) + ip_of(to) + word(IPPROTO_UDP) + word(108);
  for (const inet::Offloads offloads :
       {inet::Offloads{false, false}, {true, false}, {false, true}, {true, true}}) {
    const FragmentPtr frame = pool.take_copy(bytes_of(payload));
    inet::UdpTemplate(from, to, offloads).wrap(*frame);

    Octets expected = udp_frame(from, to, payload);
    std::uint64_t flags = 0;
    if (offloads.ip_checksum) {
      expected = patched(expected, ip_checksum_at, word(0));
      flags |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
    }
    if (offloads.udp_checksum) {
      expected = patched(expected, udp_checksum_at, word(internet_sum(pseudo_header)));
      flags |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM;
    }
    EXPECT_EQ(octets(frame->bytes()), expected);
    EXPECT_EQ(frame->mbuf.ol_flags, flags);
    if (flags == 0) continue;
    EXPECT_EQ(std::size_t{frame->mbuf.l2_len}, ip_at);
    EXPECT_EQ(std::size_t{frame->mbuf.l3_len}, ip_payload_at - ip_at);
  }
}

}  // namespace
}  // namespace oriel::drivers::dpdk
