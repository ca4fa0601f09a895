#include "transport/datagram/padding.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace oriel::transport {
namespace {

TEST(Padding, FillsOnlyANearlyFullFrameAndComesOffAgain) {
  for (const std::size_t capacity : {500, 1432, 8932}) {
    for (std::size_t size = sizeof(RunHeader); size <= capacity; ++size) {
      std::vector<std::byte> runs(capacity);
      const std::size_t padded = pad_runs(runs.data(), size, capacity);
      ASSERT_EQ(padded,
                size >= capacity - std::min<std::size_t>(capacity / 6, 255) ? capacity : size);
      ASSERT_EQ(without_padding({runs.data(), padded}).size(), size);
    }
  }
}

TEST(Padding, OfMoreThanTheFrameIsMalformed) {
  const RunHeader run{Service::messages, 200, 0, 0};
  const auto accept = [](const RunHeader&, Bytes) { return true; };
  EXPECT_FALSE(for_each<RunHeader>(without_padding(bytes_of(run)), accept));
}

}  // namespace
}  // namespace oriel::transport
