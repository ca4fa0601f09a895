// The peer table alone.
#include "transport/peer_table.hpp"

#include <gtest/gtest.h>

#include <new>
#include <random>

namespace oriel::transport {
namespace {

class ThePeerTable : public ::testing::Test {
 protected:
  PeerId add(int value) {
    return table.add([value](std::uint32_t /*slot*/) { return std::make_unique<int>(value); });
  }

  PeerTable<int> table;
};

TEST_F(ThePeerTable, FindsNothingForAnEmptyHandle) {
  EXPECT_EQ(table.find({}), nullptr);
  const PeerId first = add(1);
  add(2);
  EXPECT_EQ(table.find({}), nullptr);
  table.remove(first);
  EXPECT_EQ(table.find({}), nullptr);
}

TEST_F(ThePeerTable, NeitherFindsNorRemovesASlotsNewPeerThroughAStaleHandle) {
  const PeerId stale = add(1);
  table.remove(stale);
  const PeerId current = add(2);
  ASSERT_EQ(current.slot, stale.slot);
  EXPECT_EQ(table.find(stale), nullptr);
  table.remove(stale);
  ASSERT_NE(table.find(current), nullptr);
  EXPECT_EQ(*table.find(current), 2);
}

TEST_F(ThePeerTable, IsUnchangedIfAPeerCannotBeMade) {
  const auto refuse = [](std::uint32_t /*slot*/) -> std::unique_ptr<int> {
    throw std::bad_alloc();
  };
  EXPECT_THROW(table.add(refuse), std::bad_alloc);
  EXPECT_EQ(table.size(), 0U);
  EXPECT_EQ(add(1).slot, 0U);
}

TEST_F(ThePeerTable, StaysAsSmallAsItsPeersUnderChurnAndShrinksWhenTheyGo) {
  constexpr std::size_t most_peers = 1000;
  std::mt19937 random(1);
  std::vector<std::pair<PeerId, int>> live;
  std::vector<PeerId> stale;
  for (int value = 0; value < 20'000; ++value) {
    if (live.size() == most_peers) {
      std::swap(live[random() % live.size()], live.back());
      ASSERT_EQ(*table.find(live.back().first), live.back().second);
      table.remove(stale.emplace_back(live.back().first));
      live.pop_back();
    }
    live.emplace_back(add(value), value);
  }
  EXPECT_EQ(table.slot_count(), most_peers);
  for (const PeerId id : stale) ASSERT_EQ(table.find(id), nullptr);
  for (const auto& [id, value] : live) table.remove(id);
  EXPECT_EQ(table.size(), 0U);
  EXPECT_EQ(table.slot_count(), 0U);
}

}  // namespace
}  // namespace oriel::transport
