// What the unit tests of a datagram connection's parts share. They need no transport and no wire.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "pools/fragment_pool.hpp"
#include "transport/auth/identity.hpp"

namespace oriel::transport {

inline constexpr Time start(std::chrono::seconds(1));

inline Identity identity_of(Rank rank, std::uint64_t incarnation = 1) {
  constexpr std::string_view secret = "the key of both sides";
  const Nonce nonce{static_cast<std::uint8_t>(rank + 1), static_cast<std::uint8_t>(incarnation)};
  return {std::as_bytes(std::span(secret)), rank, incarnation, nonce};
}

/// A header that acknowledges the connection's first `count` frames.
inline FrameHeader ack_of(Sequence count, std::uint8_t flags = 0) {
  FrameHeader header{};
  header.acknowledged = first_sequence + count;
  header.credit = 4096;
  header.buffer_share = 128;
  header.flags = flags;
  return header;
}

class WithFragments : public testing::Test {
 protected:
  pools::FragmentPtr fragment() { return pool.take_max(pools::Purpose::control); }

  pools::FragmentPool pool{{.frames = 512, .frame_capacity = 128, .for_ports = false}};
};

}  // namespace oriel::transport
