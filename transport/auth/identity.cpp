#include "transport/auth/identity.hpp"

#include <sodium.h>

#include <boost/endian/conversion.hpp>

namespace oriel::transport {
namespace {

constexpr std::size_t signed_size = sizeof(Hello) - sizeof(Hello::proof);

}  // namespace

// The three uses of `digest` hash inputs of different lengths, so none can stand in for another.
Identity::Identity(Bytes secret, Rank rank, std::uint64_t incarnation, const Nonce& nonce) noexcept
    : nonce_(nonce), incarnation_(incarnation), rank_(rank) {
  [[maybe_unused]] const int started = sodium_init();  // only picks the fastest implementation
  crypto_generichash(key_.data(), key_.size(),
                     reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), nullptr,
                     0);
  constexpr std::array<std::uint8_t, 4> label{'j', 'o', 'b', wire_version};
  job_ = boost::endian::load_little_u64(digest(label.data(), label.size()).data());
}

Nonce Identity::random_nonce() noexcept {
  Nonce nonce;
  randombytes_buf(nonce.data(), nonce.size());
  return nonce;
}

void Identity::sign(Hello& hello) const noexcept {
  hello.job = job_;
  hello.from = static_cast<std::uint32_t>(rank_);
  hello.incarnation = incarnation_;
  hello.nonce = nonce_;
  hello.proof = digest(&hello, signed_size);
}

bool Identity::is_authentic(const Hello& hello) const noexcept {
  return hello.to == static_cast<std::uint32_t>(rank_) &&
         crypto_verify_16(digest(&hello, signed_size).data(), hello.proof.data()) == 0;
}

Identity::Digest Identity::digest(const void* bytes, std::size_t size) const noexcept {
  Digest digest;
  crypto_generichash(digest.data(), digest.size(), static_cast<const unsigned char*>(bytes), size,
                     key_.data(), key_.size());
  return digest;
}

std::uint64_t Identity::token(const Nonce& from, const Nonce& to,
                              std::uint32_t index) const noexcept {
  const std::array<Nonce, 2> nonces{from, to};
  const std::uint64_t secret =
      boost::endian::load_little_u64(digest(&nonces, sizeof nonces).data());
  return (secret & ~token_index_mask) | (index & token_index_mask);
}

}  // namespace oriel::transport
