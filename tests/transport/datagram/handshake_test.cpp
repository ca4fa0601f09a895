#include "transport/datagram/handshake.hpp"

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;
using Verdict = Handshake::Verdict;

struct Handshaker {
  [[nodiscard]] Hello hello(const Nonce& echo = {}, std::uint8_t flags = hello_encrypts) const {
    return handshake.make_hello(identity, 1 - identity.rank(), echo, 1400, flags);
  }
  Verdict take(const Hello& hello) {
    EXPECT_TRUE(identity.is_authentic(hello));
    const Verdict verdict = handshake.on_hello(hello, true, start);
    if (verdict == Verdict::new_peer) handshake.establish(hello);
    return verdict;
  }

  Identity identity;
  Handshake handshake{7, identity.nonce()};
};

TEST(HandshakeAlone, ThreeHellosOpenBothSides) {
  Handshaker a{identity_of(0)};
  Handshaker b{identity_of(1)};
  a.handshake.start(start);
  const Hello first = a.hello();
  EXPECT_EQ(b.take(first), Verdict::no_echo);
  EXPECT_EQ(b.handshake.state(), Handshake::State::idle);

  const Hello second = b.hello(first.nonce);
  EXPECT_EQ(second.established, 0);
  EXPECT_EQ(a.take(second), Verdict::new_peer);
  EXPECT_EQ(a.handshake.state(), Handshake::State::open);

  const Hello third = a.hello(second.nonce);
  EXPECT_EQ(third.established, 1);
  EXPECT_EQ(b.take(third), Verdict::new_peer);
  EXPECT_EQ(b.take(third), Verdict::repeated);
  EXPECT_TRUE(b.handshake.confirm());
  EXPECT_FALSE(b.handshake.confirm());
}

TEST(HandshakeAlone, OnlyALaterIncarnationWithAnEchoReopensIt) {
  Handshaker own{identity_of(0)};
  const auto hello_from = [&](std::uint64_t incarnation) {
    return Handshaker{identity_of(1, incarnation)}.hello(own.identity.nonce());
  };
  ASSERT_EQ(own.take(hello_from(2)), Verdict::new_peer);
  own.handshake.confirm();
  own.handshake.end();
  EXPECT_EQ(own.take(hello_from(1)), Verdict::stale);
  EXPECT_EQ(own.take(hello_from(2)), Verdict::repeated);
  EXPECT_EQ(own.take(Handshaker{identity_of(1, 3)}.hello()), Verdict::no_echo);
  EXPECT_EQ(own.handshake.state(), Handshake::State::ended);
  EXPECT_EQ(own.take(hello_from(3)), Verdict::new_peer);
  EXPECT_FALSE(own.handshake.is_confirmed());
}

TEST(HandshakeAlone, ARetryCountsOnlyUntilTheConnectionOpens) {
  Handshaker client{identity_of(1)};
  const Handshaker server{identity_of(0)};
  const Handshaker later{identity_of(0), {0, {99}}};
  const Nonce& echo = client.identity.nonce();
  client.handshake.start(start);
  EXPECT_EQ(client.take(server.hello({}, hello_encrypts | hello_is_retry)), Verdict::stale);
  EXPECT_EQ(client.take(server.hello(echo, hello_encrypts | hello_is_retry)), Verdict::retry);
  EXPECT_EQ(client.handshake.peer_nonce(), server.identity.nonce());
  ASSERT_EQ(client.take(server.hello(echo)), Verdict::new_peer);
  EXPECT_EQ(client.take(later.hello(echo, hello_encrypts | hello_is_retry)), Verdict::stale);
  EXPECT_EQ(client.take(later.hello(echo)), Verdict::stale);
}

TEST(HandshakeAlone, OnlyAFreshHelloInTheClearIsAMismatchAndItsFlagsAreSigned) {
  Handshaker own{identity_of(0)};
  const Handshaker peer{identity_of(1)};
  EXPECT_EQ(own.take(peer.hello({}, 0)), Verdict::no_echo);
  Hello hello = peer.hello(own.identity.nonce(), 0);
  EXPECT_EQ(own.take(hello), Verdict::mismatch);
  hello.flags = hello_encrypts;
  EXPECT_FALSE(own.identity.is_authentic(hello));
}

TEST(HandshakeAlone, ARefusalStandsUnlessAServerProvesTheKeyInTime) {
  Handshaker client{identity_of(1)};
  Handshake& handshake = client.handshake;
  handshake.start(start);
  handshake.start_challenge({99});
  handshake.on_refusal(Errc::wrong_key, start);
  EXPECT_FALSE(handshake.has_expired(start + Handshake::refusal_grace - 1ms, 60s));
  client.take(Handshaker{identity_of(0)}.hello(handshake.nonce(), hello_encrypts | hello_is_retry));
  EXPECT_FALSE(handshake.has_expired(start + 1s, 60s));
  EXPECT_EQ(handshake.failure(), Errc::peer_unreachable);
  EXPECT_FALSE(handshake.has_challenge());

  for (const Time now : {start + 2s, start + 2100ms}) handshake.on_refusal(Errc::wrong_key, now);
  EXPECT_TRUE(handshake.has_expired(start + 2s + Handshake::refusal_grace, 60s));
  EXPECT_EQ(handshake.failure(), Errc::wrong_key);
}

TEST(HandshakeAlone, TheConnectTimeoutRunsFromTheFirstTimeThatItIsAsked) {
  Handshake handshake(0, {});
  handshake.start(start);
  EXPECT_FALSE(handshake.has_expired(start + 10s, 1s));
  EXPECT_FALSE(handshake.has_expired(start + 10999ms, 1s));
  EXPECT_TRUE(handshake.has_expired(start + 11s, 1s));
}

}  // namespace
}  // namespace oriel::transport
