// What becomes of a SIGBUS that is not a guard's.
#include "pools/fault_guard.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "pools/mapping.hpp"

namespace oriel::pools {
namespace {

/// Starts anew, since the first guard of a process notes the handler that was there before.
class AFaultElsewhere : public ::testing::Test {
 protected:
  AFaultElsewhere() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void fault_under(void (*handler)(int), int flags = 0) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = flags;
    ::sigaddset(&action.sa_mask, SIGUSR1);
    ::sigaction(SIGBUS, &action, nullptr);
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

TEST_F(AFaultElsewhere, EndsAProgramThatIgnoresIt) {
  EXPECT_EXIT(fault_under(SIG_IGN), ::testing::KilledBySignal(SIGBUS), "");
}

TEST_F(AFaultElsewhere, EndsAProgramOnceItsOneShotHandlerHasReturned) {
  const auto report = [](int /*number*/) {
    static bool has_run = false;
    if (std::exchange(has_run, true) || ::write(STDERR_FILENO, "reported", 8) < 0) ::_exit(1);
  };
  EXPECT_EXIT(fault_under(report, static_cast<int>(SA_RESETHAND)),
              ::testing::KilledBySignal(SIGBUS), "reported");
}

TEST_F(AFaultElsewhere, BlocksTheSignalsThatItsHandlerAsksFor) {
  const auto raise_blocked = [](int /*number*/) {
    std::raise(SIGUSR1);
    ::_exit(7);
  };
  EXPECT_EXIT(fault_under(raise_blocked), ::testing::ExitedWithCode(7), "");
}

TEST(ASentSigbus, ThatIsIgnoredLeavesTheGuardInPlace) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto send_then_fault = [] {
    std::signal(SIGBUS, SIG_IGN);
    const base::Descriptor file(::memfd_create("cut short", MFD_CLOEXEC));
    const Mapping mapping = Mapping::of_file(file, 1);
    const FaultGuard guard(mapping.bytes(), [](MutableBytes /*page*/) -> bool { ::_exit(7); });
    ASSERT_EQ(::ftruncate(file.get(), 0), 0);
    std::raise(SIGBUS);
    *static_cast<volatile std::byte*>(mapping.bytes().data()) = std::byte{1};
  };
  EXPECT_EXIT(send_then_fault(), ::testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace oriel::pools
