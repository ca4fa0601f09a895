// Reading core lists, and choosing cores when there is no list.
#include "cli/run/cores.hpp"

#include <gmock/gmock.h>

#include <array>

#include "cli/failure.hpp"

namespace oriel::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

constexpr std::array allowed{0, 2, 3, 4, 5, 8};

TEST(Cores, ListKeepsItsOrderAndRepeats) {
  EXPECT_THAT(parse_cores("8,2-5,0,0,3-3", allowed), ElementsAre(8, 2, 3, 4, 5, 0, 0, 3));
}

TEST(Cores, MalformedListIsRefused) {
  for (const char* list : {"", ",", "0,", ",0", "x", "2x", "-2", "2-", "5-2", "2-3-4", "0--0", " 2",
                           "99999999999999999999"}) {
    EXPECT_THAT([&] { parse_cores(list, allowed); },
                ThrowsMessage<Failure>(HasSubstr("like 0,2-5")))
        << list;
  }
}

TEST(Cores, UnavailableCoreIsNamedWithTheChoices) {
  EXPECT_THAT(
      [] { parse_cores("2-2147483647", allowed); },
      ThrowsMessage<Failure>(HasSubstr("core 6 is not available; choose from 0,2,3,4,5,8")));
}

TEST(Cores, DefaultIsOneEachOnlyWhenThereAreEnough) {
  EXPECT_THAT(default_cores(2, allowed), ElementsAre(0, 2));
  EXPECT_THAT(default_cores(6, allowed), ElementsAre(0, 2, 3, 4, 5, 8));
  EXPECT_THAT(default_cores(7, allowed), IsEmpty());
}

}  // namespace
}  // namespace oriel::cli
