#include "transport/datagram/packet_protection.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <vector>

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

using Check = PacketProtection::Verdict;

struct Packet {
  FrameHeader header{};
  std::array<std::byte, 100> body{};
};

/// One end of a connection. Its nonce and its index are both `own`.
struct End {
  End(KeyCache* cache, std::uint8_t own, std::uint8_t peer) : protection(cache) {
    if (cache != nullptr) cache->prepare();
    Hello hello{};
    hello.nonce = {peer};
    hello.echo = {own};
    hello.connection_index = peer;
    protection.install_keys(identity_of(0), hello, own);
  }

  /// A packet whose plaintext is zeros, partly attached.
  Packet send() {
    Packet packet;
    const std::array<std::byte, 70> attached{};
    EXPECT_TRUE(protection.protect(packet.header, Bytes(packet.body).first(30), attached));
    return packet;
  }
  void skip(PacketNumber packets) {
    for (FrameHeader header{}; packets > 0; --packets) (void)protection.protect(header, {}, {});
  }
  Check receive(Packet packet) {
    const Check verdict = protection.unprotect(packet.header, packet.body);
    EXPECT_TRUE(verdict != Check::authentic || packet.body == Packet().body);
    return verdict;
  }

  PacketProtection protection;
};

class PacketProtectionAlone : public testing::Test {
 protected:
  KeyCache cache;
  End sender{&cache, 1, 2};
  End receiver{&cache, 2, 1};
};

TEST_F(PacketProtectionAlone, TokensAndKeysAreGoodForOneDirectionOfOneConnection) {
  const Packet packet = sender.send();
  EXPECT_EQ(packet.header.token & token_index_mask, 2U);
  EXPECT_TRUE(receiver.protection.accepts(packet.header.token));
  EXPECT_EQ(receiver.receive(packet), Check::authentic);
  End new_sender(&cache, 2, 3);
  End new_receiver(&cache, 3, 1);
  for (End* other : {&sender, &new_sender, &new_receiver}) {
    EXPECT_FALSE(other->protection.accepts(packet.header.token));
    EXPECT_EQ(other->receive(packet), Check::forged);
  }
  EXPECT_NE(receiver.send().body, packet.body);
}

TEST_F(PacketProtectionAlone, NothingIsAcceptedOrSentBeforeThereAreKeys) {
  PacketProtection protection(&cache);
  FrameHeader header{};
  EXPECT_FALSE(protection.accepts(0));
  EXPECT_FALSE(protection.protect(header, {}, {}));
}

TEST_F(PacketProtectionAlone, AForkedChildCannotUseItsParentsNonces) {
  const pid_t child = ::fork();
  FrameHeader header{};
  const bool has_sealed = sender.protection.protect(header, {}, {});
  if (child == 0) ::_exit(has_sealed ? 1 : 0);
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(has_sealed);
}

TEST_F(PacketProtectionAlone, TheTagAndTheCrcCoverEveryBit) {
  for (KeyCache* mode : {&cache, static_cast<KeyCache*>(nullptr)}) {
    End from(mode, 5, 6);
    End to(mode, 6, 5);
    Packet packet = from.send();
    for (std::byte& byte : std::as_writable_bytes(std::span(&packet, 1))) {
      for (int bit = 0; bit < 8; ++bit) {
        byte ^= std::byte{1} << bit;
        ASSERT_EQ(to.receive(packet), Check::forged);
        byte ^= std::byte{1} << bit;
      }
    }
    EXPECT_EQ(to.receive(packet), Check::authentic);
  }
}

// The expected bytes were computed from docs/wire-format.md, with Python's hashlib and OpenSSL.
TEST_F(PacketProtectionAlone, GivesTheBytesOfTheWireFormat) {
  const auto start_of = [](const Packet& packet) {
    return fmt::format("{:02x}", fmt::join(std::span(packet.body).first(8), ""));
  };
  const Packet first = sender.send();
  EXPECT_EQ(first.header.token, 0xc9a3073c200002U);
  EXPECT_EQ(start_of(first), "4a146956a1b1314b");
  sender.skip(127);
  EXPECT_EQ(start_of(sender.send()), "ffb3581ac2c2cca3");  // under the next key
}

TEST_F(PacketProtectionAlone, ThousandsOfPacketsArriveInReverseAcrossAChangeOfKeyAndOnlyOnce) {
  std::vector<Packet> packets(8000);
  for (Packet& packet : packets) packet = sender.send();
  ASSERT_LT(PacketProtection::first_number / PacketProtection::packets_per_key,
            sender.protection.next_number() / PacketProtection::packets_per_key);
  std::reverse(packets.begin(), packets.end());
  for (const Check verdict : {Check::authentic, Check::replayed}) {
    for (const Packet& packet : packets) ASSERT_EQ(receiver.receive(packet), verdict);
  }
}

TEST_F(PacketProtectionAlone, APacketThatIsTooOldToTellCountsAsAReplay) {
  const Packet too_old = sender.send();
  const Packet oldest = sender.send();
  sender.skip(ReplayWindow::width - 2);
  EXPECT_EQ(receiver.receive(sender.send()), Check::authentic);
  EXPECT_EQ(receiver.receive(too_old), Check::replayed);
  EXPECT_EQ(receiver.receive(oldest), Check::authentic);
}

TEST_F(PacketProtectionAlone, AForgedNumberDoesNotMoveTheWindow) {
  const Packet packet = sender.send();
  Packet forged = packet;
  forged.header.number += 1U << 30;
  EXPECT_EQ(receiver.receive(forged), Check::forged);
  EXPECT_EQ(receiver.receive(packet), Check::authentic);
}

TEST_F(PacketProtectionAlone, AConnectionThatLosesItsCacheEntryGoesOnAndTakesNoReplay) {
  const Packet first = sender.send();
  ASSERT_EQ(receiver.receive(first), Check::authentic);
  std::list<End> others;
  while (others.size() < 2 * KeyCache::capacity) others.emplace_back(&cache, 7, 8).send();
  EXPECT_EQ(receiver.receive(first), Check::replayed);
  const Packet second = sender.send();
  EXPECT_NE(second.body, first.body);
  EXPECT_EQ(receiver.receive(sender.send()), Check::authentic);
  EXPECT_EQ(receiver.receive(second), Check::authentic);
}

}  // namespace
}  // namespace oriel::transport
