// Engines on the ethdev driver, with encryption, that get the input.
#include <rte_icmp.h>

#include "dataplane/engine/engine.hpp"
#include "drivers/dpdk/ethdev_driver.hpp"
#include "tests/fuzz/targets.hpp"
#include "transport/datagram/handshake_frame.hpp"
#include "transport/datagram/packet_protection.hpp"

namespace oriel::fuzz {
namespace {

using namespace std::chrono_literals;
using drivers::inet::UdpAddress;
using drivers::inet::UdpHeaders;
using transport::FrameHeader;
using transport::FrameKind;
using transport::HandshakeHeader;
using transport::Hello;
using transport::Role;
using Block = std::vector<std::byte>;

pools::FragmentPool& wire_pool() {
  static pools::FragmentPool pool({.frames = 512, .for_ports = false});
  return pool;
}

UdpAddress address_of(Rank rank) {
  return {
      {{2, 0, 0, 0, 0, static_cast<std::uint8_t>(rank)}}, htonl(0xc612'0001 + rank), htons(7000)};
}

transport::Identity identity_of(Rank rank) {
  return {{}, rank, 1, {static_cast<std::uint8_t>(1 + rank)}};
}

struct Side final : drivers::dpdk::SharedPort {
  explicit Side(Rank rank, Role role = Role::rank)
      : driver({.self = address_of(rank),
                .yields_to_congestion = true,
                .reaches_other_hosts = true,
                .encrypts = true},
               wire_pool(), counters) {
    driver.add_shared_port(*this);
    const transport::Path path{&driver, driver.add_route(0, address_of(1 - rank))};
    endpoint = &engine.add_endpoint({identity_of(rank), {path, path}, 1s, 4096, nullptr, role});
    plain.memory = memory;
    plain.name = "a";
    dynamic.attached = std::make_unique<rma::AttachedMemory>();
    dynamic.attached->attach(64, region);
    endpoint->target_side.expose(plain);
    endpoint->target_side.expose(dynamic);
  }

  std::size_t receive(std::span<rte_mbuf*> mbufs) noexcept override {
    std::size_t count = 0;
    for (; count < mbufs.size() && !inbox.empty(); ++count)
      mbufs[count] = &inbox.pop_front().release()->mbuf;
    return count;
  }
  void transmit(std::span<rte_mbuf*> mbufs) noexcept override {
    for (rte_mbuf* mbuf : mbufs) {
      const pools::FragmentPtr frame = pools::Fragment::adopt(mbuf);
      last_sent.assign(frame->bytes().begin(), frame->bytes().end());
      Bytes payload = Bytes(last_sent).subspan(sizeof(UdpHeaders));
      const auto* header = take<HandshakeHeader>(payload);
      if (header != nullptr && header->kind == FrameKind::hello) {
        if (const auto* hello = take<Hello>(payload)) last_hello = *hello;
      }
      if (other != nullptr) other->arrive(last_sent);
    }
  }
  [[nodiscard]] bool is_gone(const UdpAddress& /*peer*/) const noexcept override { return false; }
  [[nodiscard]] bool link_up() const noexcept override { return true; }

  void arrive(Bytes frame) {
    if (auto copy = wire_pool().take_copy(frame)) inbox.push_back(std::move(copy));
  }

  Side* other = nullptr;
  Block last_sent;
  Hello last_hello{};
  Block memory = Block(300);
  Block region = Block(100);
  Block outgoing = Block(9000);
  Block named = Block(200);
  Block wild = Block(9000);
  Block fetched = Block(100);
  rma::TargetRegion plain;
  rma::TargetRegion dynamic;
  pools::FragmentQueue inbox;
  Counters counters;
  drivers::dpdk::EthdevDriver driver;
  dataplane::Engine engine{wire_pool(), counters};
  dataplane::Endpoint* endpoint = nullptr;
};

/// Rank 0 has operations waiting for every kind of reply, and rank 1 receives none of their
/// requests.
class EnginePair {
 public:
  EnginePair() {
    near.other = &far;
    far.other = &near;
    transport::Connection& connection = far.endpoint->peers.connect(0);
    for (int left = 8; left > 0; --left) {
      poll();
      far.engine.poll(now_);
    }
    if (!connection.has_opened()) std::abort();
    near.other = nullptr;

    match::Matcher& messages = near.endpoint->world.messages();
    messages.receive(1, 1, near.named);
    messages.receive(any_source, 2, near.wild);
    messages.send(1, 1, near.outgoing, false);
    near.endpoint->world.start_barrier();
    near.endpoint->name_lookups.ask(near.endpoint->peers.connect(1), "a");
    rma::OriginEpoch* access = near.endpoint->origin_side.open(
        {{{}, {.peer = 1, .key = 1}}}, 1, rma::LockKind::shared, nullptr, nullptr);
    access->start({.kind = rma::Operation::Kind::get,
                   .bytes = near.fetched.size(),
                   .result = near.fetched.data()},
                  0);
    access->flush();
    access->unlock();
    poll();
  }

  void poll(Duration later = 60us) {
    near.endpoint->world.advance();
    near.engine.poll(now_ += later);
  }
  [[nodiscard]] Time now() const { return now_; }

  Side near{0};
  Side far{1};

 private:
  Time now_{1s};
};

void xor_into(MutableBytes frame, Bytes changes) {
  for (std::size_t at = 0; at < std::min(frame.size(), changes.size()); ++at)
    frame[at] ^= changes[at];
}

void set_ip_fields(Block& frame, std::uint8_t protocol) {
  auto& outer = *reinterpret_cast<UdpHeaders*>(frame.data());
  outer.ip.next_proto_id = protocol;
  outer.ip.total_length = htons(static_cast<std::uint16_t>(frame.size() - sizeof outer.ether));
  outer.ip.hdr_checksum = 0;
  outer.ip.hdr_checksum =
      static_cast<std::uint16_t>(~rte_raw_cksum(&frame[sizeof outer.ether], sizeof outer.ip));
}

/// Makes pieces into the frames of a peer. Checksums, the token, the proof and the tag are made
/// right, or no input would get past them.
class FrameMaker {
 public:
  /// The peer has `own` identity, has sent `genuine`, and has had `hello` from the other side.
  FrameMaker(Rank own, const Hello& hello, Block genuine)
      : own_(own), genuine_(std::move(genuine)), protection_(&cache_) {
    cache_.prepare();
    protection_.install_keys(identity_of(own), hello, 0);
    FrameHeader header{};
    for (int used = 16; used > 0; --used) (void)protection_.protect(header, {}, {});
  }

  /// `latest` is the other side's latest hello.
  Block make(const Piece& piece, const Hello& latest) {
    switch (piece.mode % 4) {
      case 0:
        return piece.bytes;
      case 1:
        return icmp(piece.bytes);
      case 2:
        return datagram(packet(piece.bytes, (piece.mode & 8) != 0));
      default:
        return datagram(handshake(piece, latest));
    }
  }

 private:
  /// The changes are to the peer's first data frame, before it is sealed or else after.
  Block packet(Bytes changes, bool is_forged) {
    Block frame(std::max(sizeof(FrameHeader), changes.size()));
    auto& header = *new (frame.data()) FrameHeader{};
    header.version = transport::wire_version;
    header.credit = header.buffer_share = drivers::burst_size;
    header.sequence = header.acknowledged = transport::first_sequence;
    if (!is_forged) xor_into(frame, changes);
    (void)protection_.protect(header, Bytes(frame).subspan(sizeof(FrameHeader)), {});
    if (is_forged) xor_into(frame, changes);
    return frame;
  }

  /// The body changes a hello that answers `latest`, or a refusal of it.
  [[nodiscard]] Block handshake(const Piece& piece, const Hello& latest) const {
    constexpr std::array kinds{FrameKind::hello, FrameKind::hello, FrameKind::refusal,
                               FrameKind::reset};
    const HandshakeHeader header{.kind = kinds[piece.mode / 16 % 4],
                                 .detail = transport::wire_version};
    Hello hello{};
    if (header.kind == FrameKind::hello) {
      hello.to = 1 - own_;
      hello.nonce = latest.echo;
      hello.echo = latest.nonce;
      hello.max_payload = 1400;
      hello.flags = transport::hello_encrypts;
    } else {
      new (&hello) transport::Refusal{latest.nonce, static_cast<std::uint8_t>(Errc::wrong_key)};
    }
    Block frame(sizeof header + sizeof hello);
    const MutableBytes body(transport::write(frame.data(), header), sizeof hello);
    transport::write(body.data(), hello);
    xor_into(body, piece.bytes);
    if (header.kind == FrameKind::hello) {
      transport::Identity({}, own_, 1 + piece.mode / 64, {})
          .sign(reinterpret_cast<Hello&>(body[0]));
    }
    reinterpret_cast<HandshakeHeader&>(frame[0]).crc = transport::handshake_crc(frame);
    return frame;
  }

  [[nodiscard]] Block datagram(const Block& payload) const {
    Block frame(genuine_.begin(), genuine_.begin() + sizeof(UdpHeaders));
    frame.insert(frame.end(), payload.begin(), payload.end());
    auto& udp = reinterpret_cast<UdpHeaders*>(frame.data())->udp;
    udp.dgram_len = htons(static_cast<std::uint16_t>(sizeof udp + payload.size()));
    set_ip_fields(frame, IPPROTO_UDP);
    return frame;
  }

  [[nodiscard]] Block icmp(Bytes message) const {
    constexpr std::size_t start = sizeof(drivers::inet::IpHeaders);
    Block frame = genuine_;
    frame.resize(std::max(sizeof(UdpHeaders) + sizeof(FrameHeader), start + message.size()));
    copy_bytes(&frame[start], message);
    auto& header = reinterpret_cast<rte_icmp_hdr&>(frame[start]);
    header.icmp_cksum = 0;
    header.icmp_cksum = static_cast<std::uint16_t>(~rte_raw_cksum(&header, frame.size() - start));
    set_ip_fields(frame, IPPROTO_ICMP);
    return frame;
  }

  Rank own_;
  Block genuine_;
  transport::KeyCache cache_;
  transport::PacketProtection protection_;
};

// Each piece goes to a rank in the middle of its work, to a server, and to a client that dials.
void feed_frames(Bytes input) {
  EnginePair engines;
  Side server(transport::server_rank, Role::server);
  Side client(transport::client_rank, Role::client);
  // The two are joined only for ARP, which the client needs before it can send its hello.
  client.other = &server;
  server.other = &client;
  client.endpoint->peers.connect(transport::server_rank);
  client.engine.poll(engines.now());
  server.engine.poll(engines.now());
  client.other = server.other = nullptr;
  client.engine.poll(engines.now());
  FrameMaker to_rank_0(1, engines.near.last_hello, engines.far.last_sent);
  FrameMaker to_rank_1(0, engines.far.last_hello, engines.near.last_sent);
  for (const Piece& piece : pieces_of(input)) {
    engines.near.arrive(to_rank_0.make(piece, engines.near.last_hello));
    server.arrive(to_rank_0.make(piece, server.last_hello));
    client.arrive(to_rank_1.make(piece, client.last_hello));
    engines.poll((piece.mode & 4) != 0 ? 60us : 120ms);
    server.engine.poll(engines.now());
    client.engine.poll(engines.now());
  }
}

// A mode gives the service and the channel, and whether the piece is a whole run or one record,
// which then starts with its kind and its detail.
void feed_records(Bytes input) {
  EnginePair engines;
  transport::Peers& peers = engines.near.endpoint->peers;
  transport::Connection& from = peers.connect(1);
  for (Piece& piece : pieces_of(input)) {
    if (piece.mode < 128 && piece.bytes.size() >= 2) {
      const std::size_t size = piece.bytes.size() - 2;
      piece.bytes.insert(piece.bytes.begin() + 2,
                         {static_cast<std::byte>(size), static_cast<std::byte>(size >> 8)});
      piece.bytes.shrink_to_fit();
    }
    const unsigned channel = piece.mode / 8 % 4;
    const transport::RunHeader run{static_cast<transport::Service>(piece.mode % 8), 0,
                                   static_cast<std::uint16_t>(piece.bytes.size()),
                                   channel == 3 ? match::no_context : channel};
    if (from.error() != success) break;
    if (!peers.receiver().on_run(from, run, piece.bytes, nullptr))
      from.fail(Errc::protocol_violation);
    if ((piece.mode & 32) != 0) engines.near.endpoint->world.messages().claim(any_source, any_tag);
    if ((piece.mode & 64) != 0) engines.poll();
  }
  engines.poll();
}

}  // namespace

bool frames(Bytes input) {
  feed_frames(input);
  return wire_pool().in_use() == 0;
}

bool records(Bytes input) {
  feed_records(input);
  return wire_pool().in_use() == 0;
}

}  // namespace oriel::fuzz
