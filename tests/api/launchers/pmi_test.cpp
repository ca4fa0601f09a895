// What may and may not join through a rank's one session with a PMI-1 launcher.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "../harness.hpp"

namespace oriel::test {
namespace {

TEST(Pmi, AChildCannotTakeItsParentsPlaceButCanRunAlone) {
  Node node;
  EXPECT_TRUE(shell(std::filesystem::canonical("/proc/self/exe").string() +
                    " --gtest_filter='RanksChild.*' >/dev/null"));
  Node next;
  exercise(next.world());
}

TEST(RanksChild, IsRefusedUnlessItHasASize) {
  EXPECT_ERROR_NAMING(bad_option, "parent", Node());
  EXPECT_EQ(Node({.size = 1}).world().size(), 1);
}

TEST(Pmi, AForkedChildNeitherJoinsNorEndsTheSession) {
  Node({.progress = "caller,standby=off"}).world().barrier();
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) std::exit(fails_with(Errc::bad_option, "parent", [] { Node(); }) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  Node next;
  exercise(next.world());
}

// The others would wait for the longest join timeout that there is, if the launcher let them.
TEST(PmiFailure, ARankThatExitsInsteadOfJoiningEndsTheJob) {
  const bool is_at_fault = environment_number("PMI_RANK", -1) == 1;
  EXPECT_NO_THROW(Node({.progress = is_at_fault ? "telepathy" : "caller",
                        .join_timeout = std::chrono::milliseconds(1'000'000'000)}));
}

TEST(PmiLeftovers, AreNamedAndNoSocketOfTheProgramsIsWrittenTo) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  setenv("PMI_RANK", "0", 1);
  setenv("PMI_SIZE", "2", 1);
  for (const std::string& descriptor : {std::to_string(ends[0]), {"2"}, {"999"}, {"many"}}) {
    setenv("PMI_FD", descriptor.c_str(), 1);
    EXPECT_ERROR_NAMING(bad_option, "PMI_FD", Node());
  }
  char byte = 0;
  EXPECT_EQ(read(ends[1], &byte, 1), -1);
  unsetenv("PMI_FD");

  setenv("PMI_ID", "0", 1);
  for (const char* port : {"127.0.0.1:1", "127.0.0.1:port"}) {
    setenv("PMI_PORT", port, 1);
    EXPECT_ERROR_NAMING(bad_option, "PMI_PORT", Node());
  }
  for (const char* variable : {"PMI_RANK", "PMI_SIZE", "PMI_ID", "PMI_PORT"}) unsetenv(variable);
}

}  // namespace
}  // namespace oriel::test
