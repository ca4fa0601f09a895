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
  /// `nonce` must be new for each incarnation, and `incarnation` above zero.
  Identity(Bytes secret, Rank rank, std::uint64_t incarnation, const Nonce& nonce) noexcept;

  static Nonce random_nonce() noexcept;

  void renew(const Nonce& nonce) noexcept { nonce_ = nonce; }

  [[nodiscard]] const Nonce& nonce() const noexcept { return nonce_; }
  [[nodiscard]] Rank rank() const noexcept { return rank_; }
  [[nodiscard]] std::uint64_t job() const noexcept { return job_; }

  /// Fills in the sender's fields, and the proof.
  void sign(Hello& hello) const noexcept;
  [[nodiscard]] bool is_authentic(const Hello& hello) const noexcept;
  /// Whether the hello echoes this incarnation's nonce, and so is not a replay from an earlier one.
  [[nodiscard]] bool is_fresh(const Hello& hello) const noexcept { return hello.echo == nonce_; }

  /// What this side's hellos carry in place of a token.
  [[nodiscard]] std::uint64_t hello_token() const noexcept {
    return reinterpret_cast<const Le56&>(nonce_);
  }
  /// A number that only holders of the key can compute from `input`.
  [[nodiscard]] std::uint64_t derive(Bytes input) const noexcept;

 private:
  SharedKey key_;
  Nonce nonce_;
  std::uint64_t job_;
  std::uint64_t incarnation_;
  Rank rank_;
};

}  // namespace oriel::transport
