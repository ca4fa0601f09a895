#include "transport/auth/secret.hpp"

#include <sodium.h>

namespace oriel::transport {

Secret::~Secret() { sodium_memzero(bytes.data(), bytes.size()); }

void Secret::derive(std::string_view label, Bytes input,
                    std::span<std::uint8_t> output) const noexcept {
  std::array<unsigned char, crypto_generichash_blake2b_PERSONALBYTES> personal{};
  label.copy(reinterpret_cast<char*>(personal.data()), personal.size());
  crypto_generichash_blake2b_salt_personal(
      output.data(), output.size(), reinterpret_cast<const unsigned char*>(input.data()),
      input.size(), bytes.data(), bytes.size(), nullptr, personal.data());
}

}  // namespace oriel::transport
