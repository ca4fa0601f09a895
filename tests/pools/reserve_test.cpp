// What the reserve for a full heap gives out, and that it comes back.
#include "base/reserve.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <memory>
#include <vector>

namespace oriel::base {
namespace {

class AReserve : public ::testing::Test {
 protected:
  std::vector<void*> take_all(std::size_t size) {
    std::vector<void*> blocks;
    while (void* block = reserve->take(size)) blocks.push_back(block);
    return blocks;
  }

  std::unique_ptr<Reserve> reserve = std::make_unique<Reserve>();
};

TEST_F(AReserve, GivesAlignedBlocksThatDoNotOverlap) {
  std::vector<std::pair<unsigned char*, std::size_t>> blocks;
  for (std::size_t size = 1; size < 10'000; size = size * 3 / 2 + 1) {
    auto* block = static_cast<unsigned char*>(reserve->take(size));
    ASSERT_TRUE(reserve->holds(block) && reserve->holds(block + size - 1));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % std::min(std::bit_ceil(size), 4096UL), 0U);
    std::memset(block, static_cast<int>(blocks.size()), size);
    blocks.emplace_back(block, size);
  }
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const auto [block, size] = blocks[index];
    EXPECT_EQ(std::count(block, block + size, index), size);
  }
  EXPECT_FALSE(reserve->holds(&blocks));
  EXPECT_FALSE(reserve->holds(nullptr));
}

TEST_F(AReserve, KeepsRoomForSmallBlocksHoweverManyLargeOnesAreTaken) {
  EXPECT_EQ(reserve->take(~std::size_t{0}), nullptr);
  EXPECT_FALSE(take_all(16 << 10).empty());
  EXPECT_GT(take_all(64).size(), 1000U);
}

TEST_F(AReserve, ReusesABlockAndStartsAfreshOnceAllAreBack) {
  const std::vector<void*> blocks = take_all(64);
  reserve->give_back(blocks.back());
  EXPECT_EQ(reserve->take(33), blocks.back());
  EXPECT_EQ(reserve->take(Reserve::capacity / 8), nullptr);
  for (void* block : blocks) reserve->give_back(block);
  EXPECT_NE(reserve->take(Reserve::capacity / 8), nullptr);
}

}  // namespace
}  // namespace oriel::base
