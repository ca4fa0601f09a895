// What the library says of itself.
#include <set>

#include "../harness.hpp"

namespace oriel::test {
namespace {

TEST(Library, VersionIsTheProjects) { EXPECT_STREQ(version(), ORIEL_TEST_VERSION); }

TEST(Library, EveryErrorHasAMessageOfItsOwn) {
  std::set<std::string> messages{"", error_category().message(0), error_category().message(999)};
  for (int number = 1; number <= static_cast<int>(Errc::link_failed); ++number) {
    const std::error_code code = static_cast<Errc>(number);
    EXPECT_EQ(code.category(), error_category());
    EXPECT_TRUE(messages.insert(code.message()).second) << number << ": " << code.message();
  }
  EXPECT_STREQ(error_category().name(), "oriel");
}

}  // namespace
}  // namespace oriel::test
