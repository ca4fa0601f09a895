#include "transport/datagram/handshake.hpp"

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;
using Verdict = Handshake::Verdict;

struct Handshaker {
  [[nodiscard]] Hello hello(const Nonce& echo = {}, std::size_t max_payload = 1400) const {
    return handshake.make_hello(identity, 1 - identity.rank(), echo, max_payload, true);
  }
  Verdict take(const Hello& hello, std::size_t size = 0, drivers::PathInfo path = {1400}) {
    EXPECT_TRUE(identity.is_authentic(hello));
    const Verdict verdict = handshake.on_hello(identity, hello, size, path);
    if (verdict == Verdict::new_peer) handshake.establish(hello);
    return verdict;
  }

  Identity identity;
  Handshake handshake{7};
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

TEST(HandshakeAlone, AServersNewNonceEndsItOnlyUntilItIsConfirmed) {
  Handshaker client{identity_of(1)};
  Handshaker server{identity_of(0)};
  ASSERT_EQ(client.take(server.hello(client.identity.nonce())), Verdict::new_peer);
  server.identity.renew(Identity::random_nonce());
  EXPECT_EQ(client.take(server.hello(client.identity.nonce())), Verdict::forgotten);
  client.handshake.confirm();
  EXPECT_EQ(client.take(server.hello(client.identity.nonce())), Verdict::stale);
}

TEST(HandshakeAlone, ThroughARouterAnAnswerMustBeAsLongAsTheSmallerOffer) {
  constexpr drivers::PathInfo routed{.max_payload = 1400, .is_routed = true};
  Handshaker own{identity_of(0)};
  EXPECT_EQ(own.handshake.padded_size({1400}), 0U);
  EXPECT_EQ(own.handshake.padded_size(routed), 1400U);
  const Hello answer = Handshaker{identity_of(1)}.hello(own.identity.nonce(), 900);
  EXPECT_EQ(own.take(answer, 899, routed), Verdict::too_short);
  EXPECT_EQ(own.handshake.padded_size(routed), 900U);
  EXPECT_EQ(own.take(answer, 900, routed), Verdict::new_peer);
}

TEST(HandshakeAlone, TheConnectTimeoutRunsFromTheFirstTimeThatItIsAsked) {
  Handshake handshake(0);
  handshake.start(start);
  EXPECT_FALSE(handshake.has_expired(start + 10s, 1s));
  EXPECT_FALSE(handshake.has_expired(start + 10999ms, 1s));
  EXPECT_TRUE(handshake.has_expired(start + 11s, 1s));
}

}  // namespace
}  // namespace oriel::transport
