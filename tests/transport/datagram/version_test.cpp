// A client and a server with two versions of the wire format refuse each other at once.
#include <gmock/gmock.h>
#include <unistd.h>

#include <thread>

#include "drivers/shm/service_driver.hpp"
#include "tests/transport/datagram/side.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using transport::Role;

Frame recorded(const std::string& hex) {
  Frame frame;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    frame.bytes.push_back(static_cast<std::byte>(std::stoi(hex.substr(at, 2), nullptr, 16)));
  }
  return frame;
}

// A client of release 0.1 sent this hello, with the key of `Side`, and understood this refusal.
TEST(Versions, AServerRefusesAnotherInAFrameThatAllCanReadAndSaysWhyOnce) {
  const Frame hello = recorded(
      "b98cd4cd01078000ab292fae64a51d6b00000000c0ffffff0000000000000000"
      "0db32c68f2ca953001000000000000000100000000000000ab292fae64a51d6b15226ff6d9c41913"
      "0000000000000000000000000000000000000000c0050001155f7cd4c3a97ee06e747da7bf393b7b");
  const Frame refusal = recorded(
      "d14e7b5701080000000000000000000003000000000000000000000000000000"
      "ab292fae64a51d6b15226ff6d9c419131e");
  Side server(Role::server);
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(server.answer(hello).bytes, refusal.bytes);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr("another release"));

  ::testing::internal::CaptureStderr();
  EXPECT_EQ(server.answer(hello).bytes, refusal.bytes);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

// A server of release 0.1 sent this refusal. Its echo and its version are changed here.
TEST(Versions, AClientTellsAnotherVersionFromAnotherKey) {
  using transport::HandshakeHeader;
  for (const std::uint32_t version :
       {0, 2, 0 + transport::wire_version, 1 + transport::wire_version}) {
    Frame refusal = recorded(
        "ff73b36c01080000000000000000000000000000000000000000000000000000"
        "e67d93959c6bf5bab6a49dcd674c81911e");
    Side client(Role::client);
    Frame hello = client.dial();
    EXPECT_EQ(hello.handshake_header().version, 1);
    ASSERT_EQ(hello.bytes.size(), 112U);
    refusal.handshake_header().detail = version;
    const auto refuse = [&](const Frame& refused) {
      std::copy_n(&refused.bytes.at(56), sizeof(transport::Nonce),
                  &refusal.bytes[sizeof(HandshakeHeader)]);
      refusal.reseal();
      return client.answer(refusal);
    };
    const Frame challenge = refuse(hello);
    refuse(challenge);
    for (int tick = 0; tick < 60; ++tick, client.now += 10ms) client.answer();
    EXPECT_EQ(client.server().error(),
              version == transport::wire_version ? Errc::wrong_key : Errc::protocol_violation);
  }
}

TEST(Versions, AClientNamesAnotherAtASocket) {
  const std::string address = "@oriel-version-test-" + std::to_string(::getpid());
  const Time deadline = Clock::now() + 60s;
  const base::Descriptor listener = drivers::listen_at(address);
  const std::jthread server([&] {
    ASSERT_TRUE(drivers::await_readable(listener, deadline));
    constexpr std::string_view greeting = "oriel lobby 1";
    drivers::try_send_local(drivers::accept_one(listener), std::as_bytes(std::span(greeting)),
                            base::Descriptor());
  });
  pools::FragmentPool pool({.frames = 256, .for_ports = false});
  Counters counters;
  try {
    const drivers::shm::ShmServiceDriver client(pool, counters, address, deadline);
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::protocol_violation);
    EXPECT_THAT(error.what(), ::testing::HasSubstr("another release"));
  }
}

}  // namespace
}  // namespace oriel::simulation
