#include "transport/auth/group_key.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <oriel/error.hpp>
#include <set>
#include <vector>

namespace oriel::transport {
namespace {

TEST(GroupKey, IsTheSameOnAllRanksNewForEachJobAndNeverPublished) {
  using Value = GroupKeyAgreement::Value;
  std::set<Value> seen{Value{}};
  for (const int size : {1, 1, 2, 2, 3, 9}) {
    std::deque<GroupKeyAgreement> ranks;
    for (Rank rank = 0; rank < size; ++rank)
      seen.insert(ranks.emplace_back(rank, size).public_key());
    std::vector<Value> shares;
    for (GroupKeyAgreement& rank : ranks) {
      shares.push_back(rank.share([&](Rank other) { return ranks.at(other).public_key(); }));
      seen.insert(shares.back());
    }
    const auto share_of = [&](Rank other) { return shares.at(other); };
    const Value key = ranks.front().key(share_of);
    for (const GroupKeyAgreement& rank : ranks) EXPECT_EQ(rank.key(share_of), key) << size;
    EXPECT_TRUE(seen.insert(key).second) << size;
  }
}

TEST(GroupKey, RefusesAPublicKeyThatWouldFixTheSecret) {
  GroupKeyAgreement agreement(0, 2);
  EXPECT_THROW((void)agreement.share([](Rank) { return GroupKeyAgreement::Value{}; }), Error);
}

}  // namespace
}  // namespace oriel::transport
