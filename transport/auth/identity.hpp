// Who an endpoint is: it signs its own hellos, and checks its peers'.
#pragma once

#include <cstdint>
#include <oriel/types.hpp>

#include "base/basics.hpp"
#include "transport/auth/shared_key.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

class Identity {
 public:
  /// `nonce` must be new for each endpoint, or keys would repeat, and `incarnation` above zero.
  Identity(Bytes secret, Rank rank, std::uint64_t incarnation, const Nonce& nonce) noexcept;

  static Nonce random_nonce() noexcept;

  [[nodiscard]] const Nonce& nonce() const noexcept { return nonce_; }
  [[nodiscard]] Rank rank() const noexcept { return rank_; }
  [[nodiscard]] std::uint64_t job() const noexcept { return job_; }
  [[nodiscard]] const Secret& key() const noexcept { return key_.secret(); }
  /// The nonce of a connection. Each `serial` gives another, and so other keys.
  [[nodiscard]] Nonce connection_nonce(std::uint64_t serial) const noexcept;

  /// Fills in `job`, `from`, `incarnation` and the proof.
  void sign(Hello& hello) const noexcept;
  [[nodiscard]] bool is_authentic(const Hello& hello) const noexcept;

 private:
  SharedKey key_;
  Nonce nonce_;
  std::uint64_t job_;
  std::uint64_t incarnation_;
  Rank rank_;
};

}  // namespace oriel::transport
