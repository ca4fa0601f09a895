// Two engines joined by the ethdev driver, of which the first gets the input.
#include <rte_icmp.h>

#include "dataplane/engine/engine.hpp"
#include "drivers/dpdk/ethdev_driver.hpp"
#include "tests/fuzz/targets.hpp"
#include "transport/datagram/handshake_frame.hpp"

namespace oriel::fuzz {
namespace {

using namespace std::chrono_literals;
using drivers::inet::UdpAddress;
using drivers::inet::UdpHeaders;
using transport::FrameHeader;
using transport::HandshakeHeader;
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
  explicit Side(Rank rank)
      : driver(
            {.self = address_of(rank), .yields_to_congestion = true, .reaches_other_hosts = true},
            wire_pool(), counters) {
    driver.add_shared_port(*this);
    const transport::Path path{&driver, driver.add_route(0, address_of(1 - rank))};
    endpoint = &engine.add_endpoint({identity_of(rank), {path, path}, 1s, 4096});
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

  Side near{0};
  Side far{1};

 private:
  Time now_{1s};
};

void xor_into(MutableBytes frame, Bytes changes) {
  for (std::size_t at = 0; at < std::min(frame.size(), changes.size()); ++at)
    frame[at] ^= changes[at];
}

// Checksums, the token and the proof are made right, or no input would get past them.
Block make_frame(const Piece& piece, const Block& genuine) {
  enum Mode { raw, icmp, header, hello };
  const auto mode = static_cast<Mode>(piece.mode % 4);
  if (mode == raw) return piece.bytes;
  const std::size_t start = mode == icmp ? sizeof(drivers::inet::IpHeaders) : sizeof(UdpHeaders);
  Block frame = genuine;
  frame.resize(sizeof(UdpHeaders) + sizeof(FrameHeader));
  frame.resize(std::max(frame.size(), start + piece.bytes.size()));
  if (mode == hello) frame.resize(start + sizeof(HandshakeHeader) + sizeof(transport::Hello));
  const MutableBytes body = std::span(frame).subspan(start);
  auto& outer = *reinterpret_cast<UdpHeaders*>(frame.data());
  auto& inner = *reinterpret_cast<FrameHeader*>(body.data());
  if (mode == icmp) {
    copy_bytes(body.data(), piece.bytes);
    outer.ip.next_proto_id = IPPROTO_ICMP;
    auto& message = *reinterpret_cast<rte_icmp_hdr*>(body.data());
    message.icmp_cksum = 0;
    message.icmp_cksum = static_cast<std::uint16_t>(~rte_raw_cksum(body.data(), body.size()));
  } else {
    xor_into(mode == hello ? body.subspan(sizeof(HandshakeHeader)) : body, piece.bytes);
    if (mode == hello) {
      auto& handshake = *new (body.data()) HandshakeHeader{.kind = transport::FrameKind::hello};
      transport::Identity({}, 1, 1 + piece.mode / 64, {2})
          .sign(reinterpret_cast<transport::Hello&>(body[sizeof handshake]));
      handshake.crc = transport::handshake_crc(body);
    } else {
      inner.tag = transport::frame_crc(body);
    }
    outer.udp.dgram_len = htons(static_cast<std::uint16_t>(sizeof outer.udp + body.size()));
  }
  outer.ip.total_length = htons(static_cast<std::uint16_t>(frame.size() - sizeof outer.ether));
  outer.ip.hdr_checksum = 0;
  outer.ip.hdr_checksum =
      static_cast<std::uint16_t>(~rte_raw_cksum(&frame[sizeof outer.ether], sizeof outer.ip));
  return frame;
}

void feed_frames(Bytes input) {
  EnginePair engines;
  for (const Piece& piece : pieces_of(input)) {
    engines.near.arrive(make_frame(piece, engines.far.last_sent));
    engines.poll((piece.mode & 4) != 0 ? 60us : 120ms);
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
