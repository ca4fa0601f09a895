// What Oriel leaves alone in the program's process. Each test runs in a job of its own.
#include <sched.h>
#include <csignal>
#include <cstring>

#include "../harness.hpp"

namespace oriel::test {
namespace {

TEST(SideEffects, PrintsNothing) {
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  // Failures are kept for later, because a report made now would be captured too.
  const auto refused =
      fails_with(Errc::bad_option, "", [] { Node({.wire = "pigeon", .progress = "caller"}); });
  std::string failure;
  try {
    Node node;
    Window<Word>::allocate(node.world(), 1).lock(0, Lock::shared).fetch_add(0, 1);
  } catch (const Error& error) {
    failure = error.what();
  }
  const std::string errors = ::testing::internal::GetCapturedStderr();
  EXPECT_EQ(::testing::internal::GetCapturedStdout() + errors, "");
  EXPECT_TRUE(refused);
  EXPECT_EQ(failure, "");
}

TEST(SideEffects, LeavesSignalsAndAffinityAlone) {
  // The launcher pins each rank to one core, on which being pinned again would not show.
  cpu_set_t cores;
  std::memset(&cores, 0xff, sizeof cores);
  ASSERT_EQ(sched_setaffinity(0, sizeof cores, &cores), 0);
  const auto observe = [&] {
    std::vector<std::pair<void (*)(int), int>> handlers_and_mask;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      handlers_and_mask.emplace_back(action.sa_handler, sigismember(&blocked, number));
    }
    sched_getaffinity(0, sizeof cores, &cores);
    return std::pair(handlers_and_mask, CPU_COUNT(&cores));
  };
  const auto before = observe();
  {
    Node node;
    exercise(node.world());
    EXPECT_EQ(observe(), before);
  }
  EXPECT_EQ(observe(), before);
}

}  // namespace
}  // namespace oriel::test
