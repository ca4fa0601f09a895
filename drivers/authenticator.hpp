// What a driver with a handshake of its own needs of the job's key.
#pragma once

#include <cstdint>
#include <span>

#include "base/basics.hpp"

namespace oriel::drivers {

/// A message authentication code (MAC). The caller chooses a proof's length, from 16 to 64 bytes.
class Authenticator {
 public:
  virtual ~Authenticator() = default;

  virtual void sign(Bytes message, std::span<std::uint8_t> proof) const noexcept = 0;
  /// Compares in constant time.
  [[nodiscard]] virtual bool verify(Bytes message,
                                    std::span<const std::uint8_t> proof) const noexcept = 0;
};

}  // namespace oriel::drivers
