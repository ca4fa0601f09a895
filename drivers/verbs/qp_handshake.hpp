// The datagram by which two ranks connect their queue pairs, and its proof of the job's key.
#pragma once

#include <sodium.h>

#include "drivers/verbs/adapter.hpp"

namespace oriel::drivers::verbs {

/// It gives all that its sender knows, so losing or repeating one does no harm.
struct QpHandshake {
  Le32 from;
  std::uint8_t version;
  std::uint8_t asks;   ///< The sender waits for an answer.
  std::uint8_t ended;  ///< If not zero, the `Errc` with which the link has failed there.
  std::uint8_t unused;
  QpEndpoint frames;
  QpEndpoint requester;
  Le32 generation;  ///< Of the requester, from 1. It is replaced after each refused access.
  QpEndpoint responder;
  Le32 answered;  ///< The generation of the receiver's requester that the responder serves.
  std::array<std::uint8_t, 16> proof;
};
static_assert(sizeof(QpHandshake) == 56);

inline constexpr std::uint8_t qp_handshake_version = 2;

/// A proof covers both ranks' addresses, whose nonces tie it to these two nodes.
class QpAuthenticator {
 public:
  explicit QpAuthenticator(Bytes secret) noexcept {
    crypto_generichash(key_.data(), key_.size(),
                       reinterpret_cast<const unsigned char*>(secret.data()), secret.size(),
                       nullptr, 0);
  }

  void sign(QpHandshake& handshake, const Address& from, const Address& to) const noexcept {
    struct {
      QpHandshake handshake;
      Address from, to;
    } text{handshake, from, to};
    text.handshake.proof = {};
    crypto_generichash(handshake.proof.data(), handshake.proof.size(),
                       reinterpret_cast<const unsigned char*>(&text), sizeof text, key_.data(),
                       key_.size());
  }

  [[nodiscard]] bool is_authentic(const QpHandshake& handshake, const Address& from,
                                  const Address& to) const noexcept {
    QpHandshake copy = handshake;
    sign(copy, from, to);
    return crypto_verify_16(copy.proof.data(), handshake.proof.data()) == 0;
  }

 private:
  std::array<std::uint8_t, 32> key_{};
};

}  // namespace oriel::drivers::verbs
