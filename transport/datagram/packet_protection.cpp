#include "transport/datagram/packet_protection.hpp"

#include <algorithm>
#include <array>

namespace oriel::transport {
namespace {

AeadNonce nonce_for(PacketNumber number) noexcept {
  AeadNonce nonce{};
  reinterpret_cast<Le64&>(nonce[nonce.size() - sizeof number]) = number;
  return nonce;
}

/// The number with these low bits that is nearest to `expected`, as in QUIC. A packet that is
/// further away than that is given the wrong nonce, and so fails its tag.
PacketNumber expand_number(std::uint32_t low_bits, PacketNumber expected) noexcept {
  return expected + static_cast<std::int32_t>(low_bits - static_cast<std::uint32_t>(expected));
}

}  // namespace

void PacketProtection::install_keys(const Identity& own, const Hello& hello,
                                    std::uint32_t index) noexcept {
  drop_keys();
  const std::array nonces{std::min(hello.echo, hello.nonce), std::max(hello.echo, hello.nonce)};
  own.key().derive("oriel connection", bytes_of(nonces), secret_.bytes);
  // One bit of a token is its direction, so that the two differ, and with them their keys. Only a
  // connection to itself has equal nonces, and that has only one direction.
  const auto token = [this](const Nonce& from, const Nonce& to, std::uint32_t receivers_index) {
    constexpr std::uint64_t direction_bit = token_index_mask + 1;
    std::array<std::uint8_t, 16> digest{};
    secret_.derive("oriel token", bytes_of(from), digest);
    const std::uint64_t unguessable = reinterpret_cast<const Le56&>(digest);
    return (unguessable & ~(direction_bit | token_index_mask)) | (from > to ? direction_bit : 0) |
           (receivers_index & token_index_mask);
  };
  inbound_token_ = token(hello.nonce, hello.echo, index);
  outbound_token_ = token(hello.echo, hello.nonce, hello.connection_index);
  next_sent_ = next_received_ = first_number;
}

inline KeyCache::Entry& PacketProtection::keys() noexcept {
  if (keys_ == nullptr) [[unlikely]] {
    cache_->lend(keys_);
    keys_->received.reset(next_received_);
  }
  return *keys_;
}

inline bool PacketProtection::select(KeyCache::Key& key, std::uint64_t token,
                                     PacketNumber number) const noexcept {
  const std::uint64_t epoch = number / packets_per_key;
  if (key.epoch == epoch) [[likely]]
    return true;
  const struct {
    Le56 token;
    Le64 epoch;
  } which{token, epoch};
  Secret derived;
  secret_.derive("oriel key", bytes_of(which), derived.bytes);
  key.epoch = key.aead.set_key(derived.bytes) ? epoch : KeyCache::no_epoch;
  return key.epoch == epoch;
}

bool PacketProtection::encrypt(PacketNumber number, FrameHeader& header, Bytes head,
                               Bytes tail) noexcept {
  if (inbound_token_ == no_token || cache_->is_inherited()) return false;
  KeyCache::Key& key = keys().send;
  if (!select(key, outbound_token_, number)) return false;
  key.aead.seal(nonce_for(number), authenticated_part(header), head, tail,
                reinterpret_cast<std::byte*>(&header + 1), header.tag);
  return true;
}

PacketProtection::Verdict PacketProtection::decrypt(const FrameHeader& header,
                                                    MutableBytes body) noexcept {
  const PacketNumber number = expand_number(header.number, next_received_);
  KeyCache::Entry& entry = keys();
  if (!select(entry.receive, inbound_token_, number) ||
      !entry.receive.aead.open(nonce_for(number), authenticated_part(header), body, header.tag)) {
    return Verdict::forged;
  }
  if (!entry.received.insert(number)) return Verdict::replayed;
  next_received_ = std::max(next_received_, number + 1);
  return Verdict::authentic;
}

}  // namespace oriel::transport
