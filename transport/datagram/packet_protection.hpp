// Encrypts and authenticates one connection's frames, or in the clear, checksums them.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>

#include "transport/auth/identity.hpp"
#include "transport/auth/key_cache.hpp"
#include "transport/datagram/checksum.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// Each direction has a token and a series of keys, derived from the shared key and both nonces of
/// the handshake. The token finds the connection. The packet number is the cipher's nonce, and its
/// upper bits, the *epoch*, select the key, so keys change with no message and in any order.
///
/// Protection belongs to one transmission, and not to a sequence number: every frame passes through
/// `protect` as the last step before the driver, and a retransmission does so again, under a new
/// packet number. A receiver acts on nothing before `unprotect` has passed the frame.
///
/// In the clear a CRC takes the tag's place. It catches damage, and the token keeps out the frames
/// of earlier connections, but neither stops someone on the path.
class PacketProtection : boost::noncopyable {
 public:
  /// RFC 9001 allows one key of AES-GCM twice this many packets of the largest size.
  static constexpr PacketNumber packets_per_key = PacketNumber{1} << 22;
  /// Just short of a change of key and of the wrap of `FrameHeader::number`, so that every job
  /// exercises both.
  static constexpr PacketNumber first_number = (PacketNumber{1} << 32) - 128;

  enum class Verdict : std::uint8_t { authentic, forged, replayed };

  /// With no `cache`, frames go in the clear.
  explicit PacketProtection(KeyCache* cache) noexcept : cache_(cache) {}
  ~PacketProtection() { drop_keys(); }

  [[nodiscard]] bool encrypts() const noexcept { return cache_ != nullptr; }

  /// `hello` has completed the handshake, so its echo is this side's nonce. No pair of nonces may
  /// come twice. `index` is this side's number for the connection.
  void install_keys(const Identity& own, const Hello& hello, std::uint32_t index) noexcept;

  [[nodiscard]] std::uint64_t inbound_token() const noexcept { return inbound_token_; }
  [[nodiscard]] std::uint64_t outbound_token() const noexcept { return outbound_token_; }
  [[nodiscard]] PacketNumber next_number() const noexcept { return next_sent_; }
  [[nodiscard]] bool accepts(std::uint64_t token) const noexcept { return token == inbound_token_; }

  /// Completes `header`, for a frame whose body is `head` and then `tail`. If it encrypts, it
  /// writes the whole body behind the header, where `head` may already be. Otherwise it moves
  /// nothing. On false the cipher had no memory, or this is a forked child, and the frame must not
  /// be sent.
  [[nodiscard]] bool protect(FrameHeader& header, Bytes head, Bytes tail) noexcept {
    header.number = static_cast<std::uint32_t>(next_sent_);
    header.token = outbound_token_;
    const PacketNumber number = next_sent_++;
    if (encrypts()) return encrypt(number, header, head, tail);
    header.tag = frame_crc(header, head, tail);
    return true;
  }

  /// Checks a frame whose token it `accepts`, and decrypts the body in place.
  [[nodiscard]] Verdict unprotect(const FrameHeader& header, MutableBytes body) noexcept {
    if (encrypts()) return decrypt(header, body);
    return has_valid_crc(header, body) ? Verdict::authentic : Verdict::forged;
  }

 private:
  static constexpr std::uint64_t no_token = ~std::uint64_t{0};  // too wide for a header

  bool encrypt(PacketNumber number, FrameHeader& header, Bytes head, Bytes tail) noexcept;
  Verdict decrypt(const FrameHeader& header, MutableBytes body) noexcept;
  KeyCache::Entry& keys() noexcept;
  /// Has `key` hold the one for that packet of the direction with that token.
  bool select(KeyCache::Key& key, std::uint64_t token, PacketNumber number) const noexcept;
  void drop_keys() noexcept {
    if (encrypts()) cache_->take_back(keys_);
  }

  KeyCache* cache_;
  KeyCache::Entry* keys_ = nullptr;
  std::uint64_t inbound_token_ = no_token;
  std::uint64_t outbound_token_ = 0;
  PacketNumber next_sent_ = first_number;
  PacketNumber next_received_ = first_number;  // one past the largest
  Secret secret_;
};

}  // namespace oriel::transport
