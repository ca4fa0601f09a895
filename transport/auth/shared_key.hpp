// The proof that a peer knows the job's key, on every wire.
#pragma once

#include "drivers/authenticator.hpp"
#include "transport/auth/secret.hpp"

namespace oriel::transport {

/// Keyed BLAKE2b, whose key is the BLAKE2b of the user's secret.
class SharedKey final : public drivers::Authenticator {
 public:
  /// A proof from one domain is worth nothing in another. Within `network`, each use signs messages
  /// of its own length: the job's number, a hello, and the handshake of two queue pairs.
  enum class Domain { network, shm, bootstrap };

  explicit SharedKey(Bytes secret, Domain domain = Domain::network) noexcept;

  void sign(Bytes message, std::span<std::uint8_t> proof) const noexcept override;
  [[nodiscard]] bool verify(Bytes message,
                            std::span<const std::uint8_t> proof) const noexcept override;
  /// For deriving other values, under labels.
  [[nodiscard]] const Secret& secret() const noexcept { return key_; }

 private:
  Secret key_;
};

}  // namespace oriel::transport
