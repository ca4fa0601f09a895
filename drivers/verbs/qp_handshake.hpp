// The datagram by which two ranks connect their queue pairs.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "drivers/verbs/adapter.hpp"

namespace oriel::drivers::verbs {

/// It carries the sender's whole state, so a lost or duplicated one does no harm.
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

/// What a handshake's proof signs. The addresses have nonces, which tie it to these two nodes.
class QpTranscript {
 public:
  QpTranscript(const QpHandshake& handshake, const Address& from, const Address& to) noexcept
      : handshake_(handshake), addresses_{from, to} {
    handshake_.proof = {};
  }
  [[nodiscard]] Bytes bytes() const noexcept { return std::as_bytes(std::span(this, 1)); }

 private:
  QpHandshake handshake_;
  [[maybe_unused]] std::array<Address, 2> addresses_;  // read through `bytes`
};
static_assert(sizeof(QpTranscript) == sizeof(QpHandshake) + 2 * sizeof(Address));

}  // namespace oriel::drivers::verbs
