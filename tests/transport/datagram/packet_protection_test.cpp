#include "transport/datagram/packet_protection.hpp"

#include <array>

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

/// The keys of `own`, whose connection has the number of its rank plus five.
PacketProtection keys_between(const Identity& own, const Identity& peer) {
  Hello hello{};
  hello.connection_index = peer.rank() + 5;
  peer.sign(hello);
  PacketProtection protection;
  protection.install_keys(own, hello, own.rank() + 5);
  return protection;
}

TEST(PacketProtectionAlone, ATokenIsGoodForOneDirectionOfOneConnection) {
  const PacketProtection sender = keys_between(identity_of(0), identity_of(1));
  std::array<std::byte, sizeof(FrameHeader)> frame{};
  sender.protect(frame, {});
  const std::uint64_t token = reinterpret_cast<const FrameHeader&>(frame).token;
  EXPECT_EQ(token & token_index_mask, 6U);
  EXPECT_TRUE(keys_between(identity_of(1), identity_of(0)).accepts(token));
  EXPECT_FALSE(sender.accepts(token));
  EXPECT_FALSE(keys_between(identity_of(1), identity_of(0, 2)).accepts(token));
  EXPECT_FALSE(keys_between(identity_of(1, 2), identity_of(0)).accepts(token));
  EXPECT_FALSE(PacketProtection().accepts(0));
}

TEST(PacketProtectionAlone, TheCrcCoversEveryByteWithTheAttachedOnes) {
  std::array<std::byte, 300> frame{};
  keys_between(identity_of(0), identity_of(1))
      .protect(MutableBytes(frame).first(50), Bytes(frame).subspan(50));
  EXPECT_TRUE(PacketProtection::is_intact(frame));
  for (std::byte& byte : frame) {
    byte ^= std::byte{4};
    EXPECT_FALSE(PacketProtection::is_intact(frame)) << &byte - frame.data();
    byte ^= std::byte{4};
  }
}

}  // namespace
}  // namespace oriel::transport
