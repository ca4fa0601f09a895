// A client and a server with two versions of the wire format refuse each other at once.
#include <gmock/gmock.h>
#include <sodium.h>
#include <unistd.h>

#include <thread>

#include "drivers/shm/service_driver.hpp"
#include "tests/simulation/frame.hpp"
#include "transport/transport.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using transport::FrameKind;
using transport::HandshakeHeader;
using transport::Hello;
using transport::Role;

constexpr std::string_view key = "the key of both sides";

/// A server or a client, whose frames the test carries.
class Side final : drivers::Driver, transport::Receiver {
 public:
  explicit Side(Role role, std::string_view secret = key)
      : rank_(role == Role::server ? transport::server_rank : transport::client_rank),
        peers_(transport_.add_endpoint({.identity = {std::as_bytes(std::span(secret)), rank_, 1,
                                                     transport::Identity::random_nonce()},
                                        .receiver = *this,
                                        .connect_timeout = 60s,
                                        .role = role},
                                       {{this}, {this}})) {}

  transport::Connection& server() { return peers_.connect(transport::server_rank); }

  /// Gives it the frame, if any, and returns the last one that it then sends.
  Frame answer(const Frame& frame = {}) {
    arrival_ = frame.bytes;
    transport_.poll(Time(1s));
    return std::exchange(sent_, {});
  }

 private:
  [[nodiscard]] drivers::Capabilities capabilities() const noexcept override { return {1400, 64}; }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override {
    if (arrival_.empty()) return 0;
    frames[0] = pool_.take_copy(std::exchange(arrival_, {}));
    return 1;
  }
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override {
    for (pools::FragmentPtr& frame : frames) {
      sent_.bytes.assign(frame->bytes().begin(), frame->bytes().end());
      frame.reset();
    }
  }
  std::optional<drivers::Route> add_reverse_route(const pools::Fragment& /*frame*/) override {
    return 0;
  }
  bool on_run(transport::Connection& /*from*/, const transport::RunHeader& /*run*/,
              Bytes /*records*/, pools::Fragment* /*frame*/) override {
    return false;
  }
  void on_lost(Rank /*peer*/, Errc /*cause*/) override {}

  Rank rank_;
  Counters counters_;
  pools::FragmentPool pool_{{.frames = 256, .for_ports = false}};
  Data arrival_;
  Frame sent_{};
  transport::Transport transport_{pool_, counters_};
  transport::Peers& peers_;
};

Frame first_hello(Side& client) {
  client.server();
  return client.answer();
}

/// The same hello, as a client of version 1 would have signed it.
Frame in_version_1(Frame frame) {
  const auto hash = [](auto& digest, const void* bytes, std::size_t size, Bytes secret) {
    crypto_generichash(digest.data(), digest.size(), static_cast<const unsigned char*>(bytes), size,
                       reinterpret_cast<const unsigned char*>(secret.data()), secret.size());
  };
  std::array<std::uint8_t, 32> secret{};
  hash(secret, key.data(), key.size(), {});
  auto& hello = reinterpret_cast<Hello&>(frame.bytes[sizeof(HandshakeHeader)]);
  hash(hello.proof, "job", 3, std::as_bytes(std::span(secret)));
  hello.job = reinterpret_cast<const transport::Le64&>(hello.proof);
  hash(hello.proof, &hello, offsetof(Hello, proof), std::as_bytes(std::span(secret)));
  frame.header().version = 1;
  frame.reseal();
  return frame;
}

TEST(Versions, OneVersionConnects) {
  Side server(Role::server);
  Side client(Role::client);
  const Frame retry = server.answer(first_hello(client));
  client.answer(server.answer(client.answer(retry)));
  EXPECT_TRUE(client.server().has_opened());
}

TEST(Versions, AServerRefusesAnotherInAFrameThatAllCanReadAndSaysWhyOnce) {
  Side server(Role::server);
  Side client(Role::client);
  const Frame hello = in_version_1(first_hello(client));
  ::testing::internal::CaptureStderr();
  Frame refusal = server.answer(hello);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr("another release"));
  ASSERT_EQ(refusal.bytes.size(), sizeof(HandshakeHeader) + sizeof(transport::Refusal));
  EXPECT_EQ(refusal.kind(), FrameKind::refusal);
  EXPECT_EQ(refusal.header().version, 1);
  EXPECT_EQ(refusal.handshake_header().detail, transport::wire_version);

  ::testing::internal::CaptureStderr();
  EXPECT_EQ(server.answer(hello).bytes, refusal.bytes);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(Versions, AClientTellsAnotherVersionFromAnotherKey) {
  for (const std::uint32_t version :
       {0, 0 + transport::wire_version, 1 + transport::wire_version}) {
    Side server(Role::server, "some other key");
    Side client(Role::client);
    Frame hello = first_hello(client);
    EXPECT_EQ(hello.header().version, 1);
    Frame refusal = server.answer(hello);
    ASSERT_FALSE(refusal.bytes.empty());
    refusal.handshake_header().detail = version;
    refusal.reseal();
    client.answer(refusal);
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
