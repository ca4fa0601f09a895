// How ranks that have no key agree on one, over a channel that others can read.
#pragma once

#include <array>
#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <functional>
#include <oriel/types.hpp>

namespace oriel::transport {

/// Burmester and Desmedt's conference key, in the form with XOR, on libsodium's X25519 exchange.
/// Each rank publishes two values, however large the job is:
///
/// 1. A public key, which gives every two adjacent ranks a secret.
/// 2. Its *share*: the XOR of its two secrets, with which a holder of either can get the other.
///
/// The group's key is the secret of ranks 0 and 1, to which each rank works its way down. One who
/// reads all the values learns nothing. One who can change them can pose as a rank.
class GroupKeyAgreement : boost::noncopyable {
 public:
  using Value = std::array<std::uint8_t, 32>;
  /// What a rank has published.
  using ValueOf = std::function<Value(Rank)>;

  GroupKeyAgreement(Rank rank, int size) noexcept;
  ~GroupKeyAgreement();

  [[nodiscard]] const Value& public_key() const noexcept { return public_key_; }
  /// Throws `protocol_violation` for a value that is no public key.
  [[nodiscard]] Value share(const ValueOf& public_key_of);
  /// Call it after `share`.
  [[nodiscard]] Value key(const ValueOf& share_of) const;

 private:
  [[nodiscard]] Value secret_with(Rank other, const Value& its_public_key) const;

  Rank rank_;
  int size_;
  Value public_key_{};
  Value private_key_{};
  Value nearest_secret_{};  // with the rank below, or for rank 0 with rank 1
};

}  // namespace oriel::transport
