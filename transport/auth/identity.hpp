// Who an endpoint is: it signs and checks hellos, and derives its connections' tokens.
#pragma once

#include <cstdint>
#include <oriel/types.hpp>

#include "base/basics.hpp"
#include "transport/auth/shared_key.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// Tokens never travel during the handshake. Each side derives them from the key and both nonces.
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
    return reinterpret_cast<const Le64&>(nonce_);
  }
  /// The token on frames from the sender of `hello` to connection `index` here.
  [[nodiscard]] std::uint64_t inbound_token(const Hello& hello,
                                            std::uint32_t index) const noexcept {
    return token(hello.nonce, nonce_, index);
  }
  [[nodiscard]] std::uint64_t outbound_token(const Hello& hello) const noexcept {
    return token(nonce_, hello.nonce, hello.connection_index);
  }

 private:
  [[nodiscard]] std::uint64_t derive(Bytes input) const noexcept;
  [[nodiscard]] std::uint64_t token(const Nonce& from, const Nonce& to,
                                    std::uint32_t index) const noexcept;

  SharedKey key_;
  Nonce nonce_;
  std::uint64_t job_;
  std::uint64_t incarnation_;
  Rank rank_;
};

}  // namespace oriel::transport
