// The public `Layout`: units, limits and copies.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <oriel/layout.hpp>
#include <utility>

namespace oriel::test {
namespace {

constexpr std::size_t huge = ~std::size_t{0} / 2;

template <class Make>
void expect_too_large(Make make) {
  try {
    ADD_FAILURE() << "it was made, and covers " << make().size();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::too_large);
  }
}

TEST(Layouts, CountInTheUnitThatEachCallNames) {
  const Layout column = Layout::strided<double>(4, 2, 10);
  EXPECT_EQ(column.size(), 64U);
  EXPECT_EQ(column.extent(), 256U);

  const std::array<Layout::Block, 2> blocks{{{7, 1}, {0, 3}}};
  const Layout fields = Layout::indexed<std::int16_t>(blocks).repeated<std::byte>(3, 100);
  EXPECT_EQ(fields.size(), 24U);
  EXPECT_EQ(fields.extent(), 216U);
}

TEST(Layouts, MayBeEmpty) {
  for (const Layout& layout : {Layout::indexed<int>({}), Layout::strided<int>(0, 1, huge),
                               Layout::strided<int>(huge, 0, huge)}) {
    EXPECT_EQ(layout.size(), 0U);
    EXPECT_EQ(layout.extent(), 0U);
  }
}

TEST(Layouts, ThatOverflowAreTooLarge) {
  expect_too_large([] { return Layout::strided<double>(1, huge / 4 + 2, 0); });
  expect_too_large([] { return Layout::strided<double>(2, 1, huge / 4 + 2); });
  expect_too_large([] { return Layout::strided<double>(huge, 1, 0); });
  const Layout::Block far{huge / 4 + 2, 1};
  expect_too_large([&] { return Layout::indexed<double>({&far, 1}); });
}

TEST(Layouts, TakeEightLevelsAndAreUnchangedByANinth) {
  Layout layout = Layout::strided<char>(2, 1, 3);
  for (int level = 1; level < 8; ++level) layout = layout.repeated<char>(2, 3);
  expect_too_large([&] { return layout.repeated<char>(2, 3); });
  EXPECT_EQ(layout.size(), 256U);
}

TEST(Layouts, StayValidAfterAMove) {
  Layout first = Layout::strided<int>(2, 1, 4);
  const Layout second = std::move(first);  // NOLINT(performance-move-const-arg)
  EXPECT_EQ(second.size(), 8U);
  EXPECT_EQ(first.size(), 8U);  // NOLINT(bugprone-use-after-move)
}

}  // namespace
}  // namespace oriel::test
