// The datagram by which two ranks connect their queue pairs, and its proof of the job's key.
#pragma once

#include <sodium.h>

#include "drivers/verbs/adapter.hpp"

namespace oriel::drivers::verbs {

/// It gives all that its sender knows, so losing or repeating one does no harm.
struct Greeting {
  Le32 from;
  std::uint8_t version;
  std::uint8_t asks;   ///< The sender waits for an answer.
  std::uint8_t ended;  ///< If not zero, the `Errc` with which the link has failed there.
  std::uint8_t unused;
  End frames;
  End requester;
  Le32 generation;  ///< Of the requester, from 1. It is replaced after each refused access.
  End responder;
  Le32 answered;  ///< The generation of the receiver's requester that the responder serves.
  std::array<std::uint8_t, 16> proof;
};
static_assert(sizeof(Greeting) == 56);

inline constexpr std::uint8_t greeting_version = 2;

/// A proof covers both ranks' addresses, whose nonces tie it to these two nodes.
class Notary {
 public:
  explicit Notary(Bytes secret) noexcept {
    crypto_generichash(key_.data(), key_.size(),
                       reinterpret_cast<const unsigned char*>(secret.data()), secret.size(),
                       nullptr, 0);
  }

  void sign(Greeting& greeting, const Address& from, const Address& to) const noexcept {
    struct {
      Greeting greeting;
      Address from, to;
    } text{greeting, from, to};
    text.greeting.proof = {};
    crypto_generichash(greeting.proof.data(), greeting.proof.size(),
                       reinterpret_cast<const unsigned char*>(&text), sizeof text, key_.data(),
                       key_.size());
  }

  [[nodiscard]] bool is_authentic(const Greeting& greeting, const Address& from,
                                  const Address& to) const noexcept {
    Greeting copy = greeting;
    sign(copy, from, to);
    return crypto_verify_16(copy.proof.data(), greeting.proof.data()) == 0;
  }

 private:
  std::array<std::uint8_t, 32> key_{};
};

}  // namespace oriel::drivers::verbs
