// Which rank is named when one rank's failure makes others fail, and they exit before it does.
#include <gmock/gmock.h>

#include "tests/cli/command.hpp"

namespace oriel::cli::testing {
namespace {

using ::testing::EndsWith;

/// `script` runs the ranks' program as `ranks`.
Outcome fail(const std::string& script, const Words& options = {}, int size = 3) {
  return run(shell_job(size, "ranks='" ORIEL_FAILING_RANKS "'; " + script, options));
}

void expect_rank_1(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 7);
  EXPECT_THAT(outcome.errors, EndsWith("oriel: rank 1 exited with status 7\n"));
}

TEST(RootCause, IsARankThatGaveUpAndIsSlowToExit) {
  for (const char* wire : {"shm", "memif"}) {
    expect_rank_1(fail(R"(exec "$ranks" throw exception)", {"--wire", wire}));
  }
}

TEST(RootCause, IsARankThatLeftWhileTheOthersNeededIt) {
  expect_rank_1(fail(R"(exec "$ranks" return exception)"));
}

TEST(RootCause, ExcludesRanksThatLearntOfItByAnErrorCode) {
  expect_rank_1(fail(R"(exec "$ranks" throw code)"));
}

TEST(RootCause, ExcludesRanksThatCrashedInHandlingIt) {
  expect_rank_1(fail(R"(exec "$ranks" throw crash)"));
}

TEST(RootCause, IgnoresALossThatTheRanksGotOver) {
  for (const std::string failing : {"exit", "throw"}) {
    expect_rank_1(fail(R"(exec "$ranks" )" + failing + " exception after_losing_a_server"));
  }
}

TEST(RootCause, IsARankWhoseWrapperIsSlowToExit) {
  expect_rank_1(fail(R"("$ranks" exit exception; status=$?
                        [ $ORIEL_RANK != 1 ] || sleep 0.3; exit $status)"));
}

TEST(RootCause, IsARankThatCouldNotJoin) {
  expect_rank_1(fail(R"([ $ORIEL_RANK = 1 ] || exec "$ranks" exit exception
                        ORIEL_PROGRESS=dataplane:/no/such/socket "$ranks" exit exception
                        sleep 0.3; exit 7)"));
}

TEST(RootCause, IsTheSameWhenTheOthersGoOn) {
  expect_rank_1(fail(R"(exec "$ranks" throw exception)", {"--on-failure", "continue"}));
}

TEST(RootCause, IsTheFirstToExitOfRanksThatFailApart) {
  const Outcome outcome = fail(R"(exec "$ranks" after_the_job exception)");
  EXPECT_EQ(outcome.status, 5);
  EXPECT_EQ(outcome.errors, "oriel: rank 0 exited with status 5\n");
}

TEST(RootCause, IsTheRankThatLostAPeerIfThatOneSucceeds) {
  const Outcome outcome = fail(R"("$ranks" exit exception || [ $ORIEL_RANK = 1 ])", {}, 2);
  EXPECT_EQ(outcome.errors, "oriel: rank 0 exited with status 1\n");
}

TEST(RootCause, DoesNotPassToARankThatIsKilledLater) {
  expect_rank_1(fail(R"(pid=$ORIEL_JOB_DIR/pid
                        [ $ORIEL_RANK = 1 ] && echo $$ >"$pid" && exit 7
                        until [ -s "$pid" ] && [ ! -e /proc/$(cat "$pid") ]; do sleep 0.01; done
                        sleep 0.3; kill -KILL $$)",
                     {"--on-failure", "continue"}, 2));
}

}  // namespace
}  // namespace oriel::cli::testing
