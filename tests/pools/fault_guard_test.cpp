// What becomes of a SIGBUS that is not a guard's.
#include "pools/fault_guard.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "pools/mapping.hpp"

namespace oriel::pools {
namespace {

/// Starts anew, since the first guard of a process notes the handler that was there before.
class AFaultElsewhere : public ::testing::Test {
 protected:
  AFaultElsewhere() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void fault_under(void (*handler)(int)) {
    std::signal(SIGBUS, handler);
    std::array<std::byte, 1> guarded{};
    const FaultGuard guard(guarded, [](MutableBytes /*page*/) { return true; });
    const base::Descriptor file(::memfd_create("cut short", MFD_CLOEXEC));
    const Mapping mapping = Mapping::of_file(file, 1);
    ASSERT_EQ(::ftruncate(file.get(), 0), 0);
    *static_cast<volatile std::byte*>(mapping.bytes().data()) = std::byte{1};
  }
};

TEST_F(AFaultElsewhere, GoesToTheProgramsHandler) {
  EXPECT_EXIT(fault_under([](int /*number*/) { ::_exit(7); }), ::testing::ExitedWithCode(7), "");
}

TEST_F(AFaultElsewhere, EndsAProgramThatHasNone) {
  EXPECT_EXIT(fault_under(SIG_DFL), ::testing::KilledBySignal(SIGBUS), "");
}

}  // namespace
}  // namespace oriel::pools
