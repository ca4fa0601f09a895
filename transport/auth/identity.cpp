#include "transport/auth/identity.hpp"

#include <sodium.h>

#include <array>
#include <boost/endian/conversion.hpp>
#include <cstddef>

namespace oriel::transport {
namespace {

Bytes signed_part(const Hello& hello) noexcept {
  return bytes_of(hello).first(offsetof(Hello, proof));
}

}  // namespace

Identity::Identity(Bytes secret, Rank rank, std::uint64_t incarnation, const Nonce& nonce) noexcept
    : key_(secret), nonce_(nonce), incarnation_(incarnation), rank_(rank) {
  constexpr std::array<std::uint8_t, 4> label{'j', 'o', 'b', wire_version};
  std::array<std::uint8_t, 16> digest{};
  key_.sign(bytes_of(label), digest);
  job_ = boost::endian::load_little_u64(digest.data());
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
  key_.sign(signed_part(hello), hello.proof);
}

bool Identity::is_authentic(const Hello& hello) const noexcept {
  return hello.to == static_cast<std::uint32_t>(rank_) &&
         key_.verify(signed_part(hello), hello.proof);
}

Nonce Identity::connection_nonce(std::uint64_t serial) const noexcept {
  const struct {
    Nonce seed;
    Le32 rank;
    Le64 serial;
  } facts{nonce_, static_cast<std::uint32_t>(rank_), serial};
  Nonce nonce;
  key().derive("oriel nonce", bytes_of(facts), nonce);
  return nonce;
}

}  // namespace oriel::transport
