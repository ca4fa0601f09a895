// The cipher of frames: AES-256-GCM, from the fastest library that the processor has.
//
// For a frame of 1,424 bytes on a core with VAES, intel-ipsec-mb takes a quarter of OpenSSL's time
// and an eighth of libsodium's, but it is for x86-64 only. The two classes below have the same
// members and give the same bytes.
#pragma once

#include <array>
#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <span>

#include "base/basics.hpp"
#include "transport/wire_format.hpp"

struct evp_cipher_ctx_st;

namespace oriel::transport {

using AeadKey = std::span<const std::uint8_t, 32>;
/// It must never be used twice with one key.
using AeadNonce = std::array<std::uint8_t, 12>;

/// One expanded key, which it wipes when it is destroyed.
class IpsecMbAead : boost::noncopyable {
 public:
  /// Call it before the first `set_key`. Throws `wire_unavailable` if the cipher cannot run here.
  static void load();

  IpsecMbAead() noexcept {}  // NOLINT(modernize-use-equals-default): that would zero the key
  ~IpsecMbAead();

  /// False if memory is short. It must have succeeded before `seal` or `open`.
  [[nodiscard]] bool set_key(AeadKey key) noexcept;
  /// Encrypts `head` and then `tail` to `out`, which may be where `head` is. `header` is only
  /// authenticated.
  void seal(const AeadNonce& nonce, Bytes header, Bytes head, Bytes tail, std::byte* out,
            AuthTag& tag) noexcept;
  /// Decrypts `text` in place. On false it holds garbage.
  [[nodiscard]] bool open(const AeadNonce& nonce, Bytes header, MutableBytes text,
                          const AuthTag& tag) noexcept;

 private:
  alignas(64) std::array<std::byte, 1024> expanded_;  // the library uses aligned loads
};

class OpensslAead : boost::noncopyable {
 public:
  static void load();

  ~OpensslAead();

  [[nodiscard]] bool set_key(AeadKey key) noexcept;
  void seal(const AeadNonce& nonce, Bytes header, Bytes head, Bytes tail, std::byte* out,
            AuthTag& tag) noexcept;
  [[nodiscard]] bool open(const AeadNonce& nonce, Bytes header, MutableBytes text,
                          const AuthTag& tag) noexcept;

 private:
  evp_cipher_ctx_st* context_ = nullptr;
};

#ifdef __x86_64__
using Aead = IpsecMbAead;
#else
using Aead = OpensslAead;
#endif

}  // namespace oriel::transport
