// The layout of a frame. A frame holds runs, and a run holds the records of one channel.
#pragma once

#include <array>
#include <bit>
#include <boost/endian/arithmetic.hpp>
#include <cstddef>
#include <cstdint>
#include <new>

#include "base/basics.hpp"

namespace oriel::transport {

static_assert(std::endian::native == std::endian::little,
              "the elements of a reduction travel as they lie in memory");

using Le16 = boost::endian::little_uint16_t;
using Le32 = boost::endian::little_uint32_t;
using Le64 = boost::endian::little_uint64_t;

/// Rises with any change to a frame or a record. Peers of two versions refuse each other.
inline constexpr std::uint8_t wire_version = 2;

/// A sequence number of frames or messages, compared with serial arithmetic. Numbering starts just
/// short of the wrap, so that every job exercises it.
using Sequence = std::uint32_t;
inline constexpr Sequence first_sequence = 0xffff'ffc0;
constexpr bool precedes(Sequence a, Sequence b) noexcept {
  return static_cast<std::int32_t>(a - b) < 0;
}

enum class FrameKind : std::uint8_t {
  data,
  urgent_data,  ///< Data that asks for an immediate ACK.
  acknowledgement,
  ping,
  pong,    ///< It repeats its ping's `sequence`, on the same rail.
  close,   ///< Its cumulative ACK is the sender's last.
  closed,  ///< The same, in answer to `close` or to any frame after the end.
  // These belong to no connection yet, and have no token.
  hello,
  refusal,
};

/// The version in a frame's header. Hellos and refusals never change their layout, so that a client
/// of any version understands a server's refusal.
constexpr std::uint8_t header_version(FrameKind kind) noexcept {
  return kind == FrameKind::hello || kind == FrameKind::refusal ? 1 : wire_version;
}

/// Why the sender of `close` or `closed` has ended the connection.
enum class CloseReason : Sequence { failure, orderly };

struct FrameHeader {
  Le32 crc;  ///< CRC32C of everything after this field.
  std::uint8_t version;
  FrameKind kind;
  Le16 credit;        ///< The receive window, in frames from `acknowledged` on, and flags.
  Le64 token;         ///< The receiver's connection ID. See `PacketProtection`.
  Le32 sequence;      ///< Of a data frame; a ping's round; a `CloseReason`; a refusal's version.
  Le32 acknowledged;  ///< The cumulative ACK: every frame before this one has arrived.
  Le64 sack;          ///< Bit i: frame `acknowledged + 1 + i` has arrived.
};
static_assert(sizeof(FrameHeader) == 32);

// The flags in the top bits of `credit`.
/// A frame with an ECN congestion mark has arrived since the last ACK.
inline constexpr std::uint16_t ecn_echo = 1 << 15;
/// The sender is catching up after a gap in its polling, so this ACK may be late for that reason.
inline constexpr std::uint16_t after_poll_gap = 1 << 14;
inline constexpr std::uint16_t is_retransmission = 1 << 13;
/// A retransmission has arrived since the last ACK.
inline constexpr std::uint16_t acks_retransmission = 1 << 12;
inline constexpr std::uint16_t credit_mask = acks_retransmission - 1;

/// One of the two wires to a peer, or 0 for the only one.
using Rail = std::uint8_t;

/// How long a receiver may delay an ACK, in the hope of piggybacking it on data.
inline constexpr Duration max_ack_delay = std::chrono::microseconds(50);

inline constexpr unsigned sack_bits = 64;
/// Whether the bitmap that came with the cumulative ACK `acknowledged` covers `sequence`.
constexpr bool is_sacked(Sequence sequence, Sequence acknowledged, std::uint64_t sack) noexcept {
  const Sequence bit = sequence - acknowledged - 1;
  return bit < sack_bits && ((sack >> bit) & 1) != 0;
}

/// The low bits of a token are the connection's index; the others cannot be guessed without the
/// key.
inline constexpr std::uint64_t token_index_mask = (1 << 20) - 1;
/// The UDP payload at IPv4's minimum MTU of 576.
inline constexpr std::size_t least_max_payload = 548;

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
  std::uint8_t is_prompt;              ///< The sender answers even while its program computes.
  std::array<std::uint8_t, 16> proof;  ///< Keyed BLAKE2b of the fields above.
};
static_assert(sizeof(Hello) == 80);

/// A server's answer to a hello that it refuses. It is unsigned: the echo proves only that its
/// sender saw the hello.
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
  std::uint8_t unused;
  Le16 size;  ///< Of the records that follow.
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
