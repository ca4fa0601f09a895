// The layout of a frame. A frame holds runs, and a run holds the records of one channel.
#pragma once

#include <array>
#include <bit>
#include <boost/endian/arithmetic.hpp>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>

#include "base/basics.hpp"

namespace oriel::transport {

static_assert(std::endian::native == std::endian::little,
              "the elements of a reduction travel as they lie in memory");

using Le16 = boost::endian::little_uint16_t;
using Le32 = boost::endian::little_uint32_t;
using Le56 = boost::endian::little_uint56_t;
using Le64 = boost::endian::little_uint64_t;

/// Rises with any change to a frame or a record. Peers of two versions refuse each other.
inline constexpr std::uint8_t wire_version = 3;

/// A sequence number of frames or messages, compared with serial arithmetic. Numbering starts just
/// short of the wrap, so that every job exercises it.
using Sequence = std::uint32_t;
inline constexpr Sequence first_sequence = 0xffff'ffc0;
constexpr bool precedes(Sequence a, Sequence b) noexcept {
  return static_cast<std::int32_t>(a - b) < 0;
}

enum class FrameKind : std::uint8_t {
  data,
  urgent_data,      ///< Data that asks for an immediate ACK.
  piece,            ///< Part of the data frame `sequence`, which has outgrown the path MTU.
  acknowledgement,  ///< Its body is any number of `SackBlock`s.
  ping,
  pong,  ///< It repeats its ping's `sequence`, on the same rail.
  // These three have a `HandshakeHeader`. The numbers of `hello` and `refusal` never change.
  reset,
  hello,
  refusal,
  mtu_probe,      ///< Padded with zeros to the size that it tests.
  mtu_probe_ack,  ///< It repeats its probe's `sequence`, on the same rail.
  close,          ///< Its cumulative ACK is the sender's last.
  closed,         ///< The same, in answer to `close` or to any frame after the end.
};
static_assert(FrameKind::hello == FrameKind{7} && FrameKind::refusal == FrameKind{8});

/// Whether a frame of this kind has a `FrameHeader`.
constexpr bool belongs_to_connection(FrameKind kind) noexcept {
  return kind < FrameKind::reset || (kind > FrameKind::refusal && kind <= FrameKind::closed);
}

/// Why the sender of `close` or `closed` has ended the connection.
enum class CloseReason : Sequence { failure, orderly };

/// AES-GCM's authentication tag. A frame in the clear has its CRC32C here, and then zeros.
using AuthTag = std::array<std::uint8_t, 16>;

/// It is authenticated, and not encrypted. `PacketProtection` writes `number`, `token` and `tag`.
struct FrameHeader {
  Le32 number;  ///< The low half of the packet number, which is new for each transmission.
  std::uint8_t version;
  FrameKind kind;
  Le16 credit;  ///< The receive window, in frames from `acknowledged` on.
  std::uint8_t flags;
  Le56 token;         ///< The receiver's connection ID.
  Le32 sequence;      ///< Of a data frame; a ping's round; a `CloseReason`.
  Le32 acknowledged;  ///< The cumulative ACK: every frame before this one has arrived.
  /// How many of the receiver's frames may wait for a poll here: its part of the wire's buffer.
  Le16 buffer_share;
  AuthTag tag;  ///< It comes last, and covers the fields above and the body.
};
static_assert(sizeof(FrameHeader) == 42);

// `FrameHeader::flags`.
/// A frame with an ECN congestion mark has arrived since the last ACK.
inline constexpr std::uint8_t ecn_echo = 1 << 0;
/// The sender is catching up after a gap in its polling, so this ACK may be late for that reason.
inline constexpr std::uint8_t after_poll_gap = 1 << 1;
inline constexpr std::uint8_t is_retransmission = 1 << 2;
/// A retransmission has arrived since the last ACK.
inline constexpr std::uint8_t acks_retransmission = 1 << 3;
/// The sender has taken more frames than its wire's buffer holds without once finding it empty.
inline constexpr std::uint8_t is_backlogged = 1 << 4;

/// The `version` of every `HandshakeHeader`, in any release.
inline constexpr std::uint8_t handshake_version = 1;

/// Starts a frame that belongs to no connection. Its layout never changes, nor does the size of a
/// hello or a refusal, so that a client of any version understands a server's refusal.
struct HandshakeHeader {
  Le32 crc = 0;  ///< CRC32C of everything after this field.
  std::uint8_t version = handshake_version;
  FrameKind kind{};
  std::array<std::uint8_t, 3> unused{};
  Le56 token = 0;   ///< In a hello, for ICMP to quote. In a reset, that of the frame at fault.
  Le32 detail = 0;  ///< In a refusal, the server's `wire_version`.
  Le64 tag = 0;     ///< In a reset, the start of that frame's.
  std::array<std::uint8_t, 4> unused_too{};
};
static_assert(sizeof(HandshakeHeader) == 32);
static_assert(offsetof(HandshakeHeader, version) == offsetof(FrameHeader, version) &&
              offsetof(HandshakeHeader, kind) == offsetof(FrameHeader, kind) &&
              offsetof(HandshakeHeader, token) == offsetof(FrameHeader, token));

/// One of the two wires to a peer, or 0 for the only one.
using Rail = std::uint8_t;

/// How long a receiver may delay an ACK, in the hope of piggybacking it on data.
inline constexpr Duration max_ack_delay = std::chrono::microseconds(50);

/// A selective acknowledgement: which of 64 consecutive frames have arrived. Unlike a range, it
/// takes no more room when jitter or loss leaves many small gaps.
struct SackBlock {
  static constexpr Sequence frames = 64;
  static constexpr std::size_t most_in_ack = 16;
  static constexpr Sequence start_of(Sequence sequence) noexcept {
    return sequence - sequence % frames;
  }

  Le32 first;    ///< A multiple of 64.
  Le64 arrived;  ///< Bit i: frame `first + i` has arrived.
};
static_assert(sizeof(SackBlock) == 12);

/// The low bits of a token are the connection's index; the others cannot be guessed without the
/// key.
inline constexpr std::uint64_t token_index_mask = (1 << 20) - 1;
/// The UDP payload at IPv4's minimum MTU of 576.
inline constexpr std::size_t least_max_payload = 548;

/// Starts the body of a `piece`. A frame's runs are cut at multiples of `capacity`, so that every
/// piece fits any path, and pieces from different transmissions fit together.
struct Piece {
  static constexpr std::size_t capacity = least_max_payload - sizeof(FrameHeader) - 3;
  static constexpr std::size_t largest_runs = 64 * capacity;

  Le16 runs_size;  ///< Of the whole frame, without its header.
  std::uint8_t index;
};
static_assert(sizeof(Piece) == 3);

using Nonce = std::array<std::uint8_t, 16>;

/// The body of a hello frame.
struct Hello {
  Le64 job;  ///< Derived from the key and `wire_version`; finds the endpoint.
  Le32 from;
  Le32 to;
  Le64 incarnation;  ///< Higher in each new process that takes the rank `from`.
  Nonce nonce;
  Nonce echo;  ///< The receiver's nonce, once known: proves that this is no replay.
  Le32 connection_index;
  Le16 max_payload;
  std::uint8_t established;
  std::uint8_t flags;
  std::array<std::uint8_t, 16> proof;  ///< Keyed BLAKE2b of the fields above.
};
static_assert(sizeof(Hello) == 80);

// `Hello::flags`.
/// The sender answers even while its program computes.
inline constexpr std::uint8_t hello_is_prompt = 1 << 0;
inline constexpr std::uint8_t hello_encrypts = 1 << 1;
/// The sender is a server that has kept nothing, and its nonce is a cookie.
inline constexpr std::uint8_t hello_is_retry = 1 << 2;
/// See `drivers::Capabilities::accepts_gso`.
inline constexpr std::uint8_t hello_accepts_gso = 1 << 3;

/// A server's answer to a hello that it refuses. It is unsigned, since the two may have no key
/// in common: the echo proves only that its sender saw the hello.
struct Refusal {
  Nonce echo;
  std::uint8_t cause;  ///< An `Errc`.
};

/// Which part of the receiver reads a run.
enum class Service : std::uint8_t {
  messages,
  message_control,
  message_data,
  window_requests,
  window_replies,
  name_requests,
  name_replies,
  lock_recovery,
};

/// The bulk bytes of one message, or all that a target sends back on one slot in one epoch.
struct Flow {
  Service service;
  Le32 channel;
  Le32 message;
};

struct RunHeader {
  Service service;
  std::uint8_t padding;  ///< In a datagram's first run: how many zeros follow its last.
  Le16 size;             ///< Of the records that follow.
  Le32 channel;
};
static_assert(sizeof(RunHeader) == 8);

struct RecordHeader {
  std::uint8_t kind;
  std::uint8_t detail;
  Le16 size;  ///< Of the body that follows.
};
static_assert(sizeof(RecordHeader) == 4);

/// Writes a record's header, and returns where its body goes.
template <class Kind>
std::byte* write_header(std::byte* at, Kind kind, std::size_t body_size,
                        std::uint8_t detail = 0) noexcept {
  new (at)
      RecordHeader{static_cast<std::uint8_t>(kind), detail, static_cast<std::uint16_t>(body_size)};
  return at + sizeof(RecordHeader);
}

template <class Layout>
Bytes bytes_of(const Layout& layout) noexcept {
  return std::as_bytes(std::span(&layout, 1));
}

/// Writes a wire struct, and returns the place after it.
template <class Layout>
std::byte* write(std::byte* at, const Layout& layout) noexcept {
  new (at) Layout(layout);
  return at + sizeof(Layout);
}

/// Calls `visit(header, body)` for each run of a frame, or each record of a run. Stops with false
/// at one that is cut short, or when `visit` returns false.
template <class Header, class Visit>
[[gnu::always_inline]] inline bool for_each(Bytes bytes, Visit visit) {
  while (!bytes.empty()) {
    const auto* header = take<Header>(bytes);
    if (header == nullptr) return false;
    const std::size_t size = header->size;
    if (size > bytes.size() || !visit(*header, bytes.first(size))) return false;
    bytes = bytes.subspan(size);
  }
  return true;
}

}  // namespace oriel::transport
