#include "transport/auth/shared_key.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <string_view>
#include <vector>

namespace oriel::transport {
namespace {

using Proof = std::vector<std::uint8_t>;

Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

Proof proof_by(const SharedKey& key, std::size_t size) {
  Proof proof(size);
  key.sign(bytes_of("message"), proof);
  return proof;
}

// The expected values are from Python's hashlib.blake2b.
TEST(SharedKey, GivesTheProofsOfTheWireFormat) {
  const Bytes secret = bytes_of("the key of both sides");
  const auto hex = [](const Proof& proof) { return fmt::format("{:02x}", fmt::join(proof, "")); };
  EXPECT_EQ(hex(proof_by(SharedKey(secret), 16)), "9212338c424523df4d348e8dbe4c202e");
  EXPECT_EQ(hex(proof_by(SharedKey(secret, SharedKey::Domain::shm), 32)),
            "7eb62267f1ac37c9a371127c7a74a4e4db4841ebdbd97f81af291eb5d86da3ff");
}

TEST(SharedKey, AProofHoldsOnlyForItsKeyDomainMessageAndLength) {
  const SharedKey key(bytes_of("a key"));
  const Bytes message = bytes_of("message");
  Proof proof = proof_by(key, 32);
  EXPECT_TRUE(key.verify(message, proof));
  EXPECT_FALSE(SharedKey(bytes_of("another key")).verify(message, proof));
  EXPECT_FALSE(SharedKey(bytes_of("a key"), SharedKey::Domain::shm).verify(message, proof));
  EXPECT_FALSE(key.verify(bytes_of("massage"), proof));
  EXPECT_FALSE(key.verify(message, std::span(proof).first(16)));
  EXPECT_FALSE(key.verify(message, {}));
  proof.back() ^= 1;
  EXPECT_FALSE(key.verify(message, proof));
}

}  // namespace
}  // namespace oriel::transport
