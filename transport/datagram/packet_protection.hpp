// What lets a receiver trust a frame: the connection's token, and a CRC.
#pragma once

#include <array>
#include <cstdint>

#include "transport/auth/identity.hpp"
#include "transport/datagram/checksum.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// What is kept of a freed connection: its inbound token, and the answer to a frame that has it.
struct Tombstone {
  std::uint64_t token;
  FrameHeader closed;
};

/// Each direction has a token, derived from the shared key and both nonces of the handshake. It
/// keeps out senders that cannot see the traffic, and the frames of earlier connections. The CRC
/// catches damage. Neither hides a frame, nor stops someone on the path from changing it.
///
/// Protection belongs to one transmission, and not to a sequence number: every frame passes through
/// `protect` as the last step before the driver, and a retransmission does so again, in a new
/// buffer and under a new header. A receiver acts on nothing before `is_intact` and `accepts`.
class PacketProtection {
 public:
  /// `hello` has completed the handshake. `index` is this side's number for the connection.
  void install_keys(const Identity& own, const Hello& hello, std::uint32_t index) noexcept {
    const auto token = [&](const std::array<Nonce, 2>& from_and_to, std::uint32_t receivers_index) {
      const std::uint64_t secret = own.derive(std::as_bytes(std::span(from_and_to))) >> 8;
      return (secret & ~token_index_mask) | (receivers_index & token_index_mask);
    };
    inbound_token_ = token({hello.nonce, own.nonce()}, index);
    outbound_token_ = token({own.nonce(), hello.nonce}, hello.connection_index);
    has_keys_ = true;
  }

  /// Writes the token and the CRC. `frame` starts with a header that is otherwise complete, and
  /// goes on in `attached`.
  void protect(MutableBytes frame, Bytes attached) const noexcept {
    auto& header = *reinterpret_cast<FrameHeader*>(frame.data());
    header.number = 0;
    header.token = outbound_token_;
    header.tag = frame_crc(frame, attached);
  }
  [[nodiscard]] std::uint64_t inbound_token() const noexcept { return inbound_token_; }
  [[nodiscard]] std::uint64_t outbound_token() const noexcept { return outbound_token_; }

  /// Whether a frame, which is at least a header long, passes its CRC.
  [[nodiscard]] static bool is_intact(Bytes frame) noexcept {
    return reinterpret_cast<const FrameHeader*>(frame.data())->tag == frame_crc(frame);
  }
  [[nodiscard]] bool accepts(std::uint64_t token) const noexcept {
    return token == inbound_token_ && has_keys_;
  }

 private:
  std::uint64_t inbound_token_ = 0;
  std::uint64_t outbound_token_ = 0;
  bool has_keys_ = false;
};

}  // namespace oriel::transport
