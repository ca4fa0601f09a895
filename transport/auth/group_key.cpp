#include "transport/auth/group_key.hpp"

#include <fmt/core.h>
#include <sodium.h>

#include <algorithm>
#include <oriel/error.hpp>

namespace oriel::transport {
namespace {

GroupKeyAgreement::Value xor_of(GroupKeyAgreement::Value one,
                                const GroupKeyAgreement::Value& other) noexcept {
  std::ranges::transform(one, other, one.begin(), std::bit_xor<std::uint8_t>());
  return one;
}

}  // namespace

GroupKeyAgreement::GroupKeyAgreement(Rank rank, int size) noexcept : rank_(rank), size_(size) {
  [[maybe_unused]] const int started = sodium_init();  // only picks the fastest implementation
  crypto_kx_keypair(public_key_.data(), private_key_.data());
  randombytes_buf(nearest_secret_.data(), nearest_secret_.size());  // for a job of one
}

GroupKeyAgreement::~GroupKeyAgreement() {
  sodium_memzero(private_key_.data(), private_key_.size());
  sodium_memzero(nearest_secret_.data(), nearest_secret_.size());
}

// The first and the last rank have only one secret, and nobody needs their shares.
GroupKeyAgreement::Value GroupKeyAgreement::share(const ValueOf& public_key_of) {
  if (size_ == 1) return {};
  const Rank nearest = rank_ == 0 ? 1 : rank_ - 1;
  nearest_secret_ = secret_with(nearest, public_key_of(nearest));
  if (rank_ == 0 || rank_ == size_ - 1) return {};
  return xor_of(nearest_secret_, secret_with(rank_ + 1, public_key_of(rank_ + 1)));
}

GroupKeyAgreement::Value GroupKeyAgreement::key(const ValueOf& share_of) const {
  Value secret = nearest_secret_;
  for (Rank rank = rank_ - 1; rank > 0; --rank) secret = xor_of(secret, share_of(rank));
  return secret;
}

// Of the exchange's two session keys, it is the one from the lower rank to the higher.
GroupKeyAgreement::Value GroupKeyAgreement::secret_with(Rank other,
                                                        const Value& its_public_key) const {
  Value incoming{};
  Value outgoing{};
  const auto derive = rank_ < other ? crypto_kx_client_session_keys : crypto_kx_server_session_keys;
  if (derive(incoming.data(), outgoing.data(), public_key_.data(), private_key_.data(),
             its_public_key.data()) != 0) {
    throw Error(Errc::protocol_violation, fmt::format("rank {} gave a bad public key", other));
  }
  return rank_ < other ? outgoing : incoming;
}

}  // namespace oriel::transport
