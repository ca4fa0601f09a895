#include "transport/auth/shared_key.hpp"

#include <sodium.h>

namespace oriel::transport {

SharedKey::SharedKey(Bytes secret, Domain domain) noexcept {
  [[maybe_unused]] const int started = sodium_init();  // only picks the fastest implementation
  using Label = std::array<unsigned char, crypto_generichash_blake2b_PERSONALBYTES>;
  constexpr std::array labels{Label{}, Label{"oriel shm"}, Label{"oriel bootstrap"}};
  crypto_generichash_blake2b_salt_personal(
      key_.bytes.data(), key_.bytes.size(), reinterpret_cast<const unsigned char*>(secret.data()),
      secret.size(), nullptr, 0, nullptr, labels[static_cast<std::size_t>(domain)].data());
}

void SharedKey::sign(Bytes message, std::span<std::uint8_t> proof) const noexcept {
  key_.derive({}, message, proof);
}

bool SharedKey::verify(Bytes message, std::span<const std::uint8_t> proof) const noexcept {
  std::array<std::uint8_t, crypto_generichash_BYTES_MAX> expected{};
  if (proof.size() < crypto_generichash_BYTES_MIN || proof.size() > expected.size()) return false;
  sign(message, std::span(expected).first(proof.size()));
  return sodium_memcmp(expected.data(), proof.data(), proof.size()) == 0;
}

}  // namespace oriel::transport
