// The parts of a server's admission: its cookies, and its choice of ranks.
#include "tests/transport/datagram/parts.hpp"
#include "transport/datagram/server/free_ranks.hpp"
#include "transport/datagram/server/retry_cookies.hpp"

namespace oriel::transport {
namespace {

class RetryCookiesAlone : public testing::Test {
 protected:
  const Identity server = identity_of(0);
  RetryCookies cookies{server};
  const Nonce client{1};
  const Nonce another{2};
  const drivers::Sender address{std::byte{1}};
  const Nonce cookie = cookies.issue(client, address);
};

TEST_F(RetryCookiesAlone, ACookieHoldsForOneClientAddressAndServerProcess) {
  EXPECT_TRUE(cookies.accepts(cookie, client, address));
  EXPECT_FALSE(cookies.accepts(cookie, another, address));
  EXPECT_FALSE(cookies.accepts(cookie, client, {}));
  EXPECT_FALSE(cookies.accepts({}, client, address));
  const Identity restarted = identity_of(0, 2);
  EXPECT_FALSE(RetryCookies(restarted).accepts(cookie, client, address));
}

TEST_F(RetryCookiesAlone, ASpentCookieNeverHoldsAgainButItsClientMayHaveAnother) {
  cookies.spend(client);
  const Nonce second = cookies.issue(client, address);
  EXPECT_NE(second, cookie);
  for (std::size_t others = 0; others <= 1 << 16; ++others) {
    ASSERT_FALSE(cookies.accepts(cookie, client, address)) << others;
    if (others % 512 <= 1) {
      ASSERT_EQ(cookies.accepts(second, client, address), others <= RetryCookies::remembered);
    }
    cookies.spend(another);
  }
}

TEST(FreeRanksAlone, GivesTheOldestWithTheWeakestHoldAmongTheOlderHalf) {
  FreeRanks ranks(6);
  for (Rank rank = 1; rank <= 5; ++rank) EXPECT_EQ(ranks.take(), rank);
  EXPECT_TRUE(ranks.empty());
  ranks.hold(4, RankHold::unanswered);
  for (const Rank rank : {4, 2, 5, 1, 3}) ranks.give_back(rank);
  ranks.hold(2, RankHold::partly_answered);
  ranks.hold(5, RankHold::partly_answered);
  for (const Rank rank : {2, 1, 5, 3, 4}) EXPECT_EQ(ranks.take(), rank);
}

}  // namespace
}  // namespace oriel::transport
