// Runs the scenarios under `oriel run --recover`, as a user would.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "tests/cli/command.hpp"
#include "tests/scratch.hpp"

namespace oriel::recovery {
namespace {

namespace fs = std::filesystem;
using cli::testing::Command;
using cli::testing::oriel_path;
using cli::testing::Outcome;
using cli::testing::Words;
using ::testing::HasSubstr;

/// The start of a command that sees a disk of 1 MiB at `path`.
Words with_small_disk(const fs::path& path) {
  return {"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs -o size=1m none "$0" && exec "$@")",
          path};
}

bool can_make_small_disk(const fs::path& path) {
  Words trial = with_small_disk(path);
  trial.emplace_back("true");
  return cli::testing::run(trial).status == 0;
}

class ARecoveringJob : public ::testing::Test {
 protected:
  [[nodiscard]] Words words(const std::string& scenario, int ranks = 2,
                            const std::string& setting = "") const {
    Words all = prefix;
    all.insert(all.end(), {"env", "SETTING=" + setting, oriel_path(), "run", "-n",
                           std::to_string(ranks), "--recover", "--recovery-dir", scratch.path});
    all.insert(all.end(), options.begin(), options.end());
    all.insert(all.end(), {"--", ORIEL_SCENARIOS, "--gtest_filter=" + scenario});
    return all;
  }

  void expect_success(const std::string& scenario, int ranks, std::size_t restarts,
                      const std::string& setting = "") const {
    const Outcome outcome = cli::testing::run(words(scenario, ranks, setting));
    EXPECT_EQ(outcome.status, 0) << outcome.errors << ::testing::PrintToString(outcome.lines);
    std::size_t count = 0;
    for (std::size_t at = 0; (at = outcome.errors.find("; restart ", at + 1)) != std::string::npos;)
      ++count;
    EXPECT_EQ(count, restarts) << outcome.errors;
    EXPECT_TRUE(fs::is_empty(scratch.path));
  }

  /// The last line that the launcher printed.
  [[nodiscard]] std::string failure(const std::string& scenario, const std::string& setting = "",
                                    int ranks = 2) const {
    const Outcome outcome = cli::testing::run(words(scenario, ranks, setting));
    EXPECT_EQ(outcome.status, 1) << outcome.errors;
    return outcome.errors.substr(std::min(outcome.errors.rfind("oriel: "), outcome.errors.size()));
  }

  test::Scratch scratch;
  Words prefix;
  Words options;
};

class Recovering : public ARecoveringJob, public ::testing::WithParamInterface<std::string> {
 protected:
  Recovering() {
    if (GetParam() == "lossy") {
      options = {"--faults", "drop=0.02,duplicate=0.02,reorder=0.02,corrupt=0.02"};
    } else if (GetParam() == "without_standby") {
      prefix = {"env", "ORIEL_PROGRESS=caller,standby=off"};
    } else if (GetParam() == "pinned") {
      prefix = {"env", "ORIEL_PROGRESS=pinned:" + std::to_string(sched_getcpu())};
    } else {
      options = {"--wire", GetParam()};
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Recovering,
                         ::testing::Values("shm", "memif", "lossy", "pinned", "without_standby"),
                         [](const auto& choice) { return choice.param; });

TEST_P(Recovering, SeesEveryOutcomeAgain) { expect_success("Replay.GivesEvery*", 3, 2); }
TEST_P(Recovering, TakesTwoDeathsTogetherAndOneInReplay) {
  expect_success("Replay.Delivers*", 4, 4);
}
TEST_P(Recovering, StartsFromItsCheckpoint) { expect_success("Checkpoints.AreWhere*", 3, 3); }

TEST_P(Recovering, RepeatsTheStepsOfAsynchronousCollectives) {
  expect_success("Collectives.ThatAre*", 3, 3);
}
TEST_F(ARecoveringJob, ReplaysEveryCollective) { expect_success("Collectives.OfEvery*", 4, 2); }

TEST_F(ARecoveringJob, ReplaysAReductionOfAPaddedType) {
  expect_success("Collectives.OfAPadded*", 4, 1);
}
TEST_F(ARecoveringJob, FinishesACollectiveWhoseGroupIsDestroyed) {
  expect_success("Collectives.InFlightOutlive*", 3, 2);
}
TEST_F(ARecoveringJob, IsToldOfACollectiveThatClosingCutShort) {
  expect_success("Collectives.InFlightFail*", 2, 1);
}
TEST_F(ARecoveringJob, TakesACollectivesStepsInTheThreadThatLastTestedIt) {
  expect_success("SendsBesideASum.InTheThreadThatLast*", 2, 1);
}
TEST_P(Recovering, TakesACollectivesStepsInTheOnlyThreadThatRuns) {
  expect_success("SendsBesideASum.InAThreadThatTheMain*", 2, 2);
}
TEST_F(ARecoveringJob, TakesOverACollectivesStepsInAReplayOnlyWhereItDidBefore) {
  expect_success("SendsBesideASum.TakeNoSteps*", 2, 2);
}
TEST_F(ARecoveringJob, DoesNotThrottleTheOnlyThreadThatRunsBesideACollective) {
  expect_success("SendsBesideASum.AreNotHeldBack*", 2, 0);
}
TEST_F(ARecoveringJob, IsToldOfADeadlockIfNoThreadMayTakeACollectivesSteps) {
  EXPECT_THAT(failure("SendsBesideASum.InTwo*"), HasSubstr("deadlock with the job's rank"));
}

TEST_P(Recovering, IsToldOfItsMistakesAgain) {
  expect_success("Mistakes.ACollective*", 3, 1);
  expect_success("Mistakes.AnAsynchronous*", 3, 1);
  expect_success("Mistakes.AWait*", 2, 1);
}

TEST_F(ARecoveringJob, IsToldAgainThatAWildcardHasNoSender) {
  expect_success("Mistakes.AWildcard*", 2, 1);
}

TEST_F(ARecoveringJob, CountsOnlyAGroupsMembersAsAWildcardsSenders) {
  expect_success("Mistakes.AGroupsWildcard*", 3, 1);
}

TEST_F(ARecoveringJob, GivesUpAReceiveFromARankThatHasLeftAgain) {
  expect_success("Mistakes.ATimedOutWait*", 2, 1);
}

TEST_F(ARecoveringJob, IsStoppedAndToldOfADeadlock) {
  EXPECT_THAT(failure("Skips.*"),
              HasSubstr("barrier: deadlock with the job's rank 1, which waits in a receive"));
}

TEST_F(ARecoveringJob, IsToldOfADeadlockThroughASendThatIsHeldBack) {
  EXPECT_THAT(failure("Floods.*"),
              HasSubstr("send to rank 1 with tag 1: deadlock with the job's rank 1"));
}

TEST_F(ARecoveringJob, CompletesEverySendThatALeavingRankReceived) {
  expect_success("Leaves.*", 2, 0);
}

TEST_F(ARecoveringJob, ReplaysTheLogsAndCheckpointsOfTheFirstRelease) {
  expect_success("Replays.*", 2, 0, ORIEL_STORED_LOGS);
}

TEST_F(ARecoveringJob, NeedsNothingOfTheOthersPrograms) {
  for (const char* wire : {"shm", "memif"}) {
    options = {"--wire", wire};
    expect_success("Replay.NeedsNoCall*", 3, 1);
    expect_success("Replay.BringsBack*", 2, 1);
  }
}

TEST_F(ARecoveringJob, ReplaysALongLog) { expect_success("Replay.GetsThrough*", 2, 2); }
TEST_F(ARecoveringJob, ThrottlesAFastSender) { expect_success("Replay.Throttles*", 2, 1); }
TEST_F(ARecoveringJob, ReceivesWhatItHadProbed) { expect_success("Replay.GivesTheReceive*", 3, 1); }
TEST_F(ARecoveringJob, DeliversWhatWasSentAfterARankHasGone) { expect_success("Serves.*", 3, 0); }
TEST_F(ARecoveringJob, KeepsRunsOfMissesSmall) { expect_success("Replay.KeepsARun*", 2, 1); }
TEST_F(ARecoveringJob, MaySendInOneThreadAndReceiveInAnother) {
  expect_success("Replay.LetsAnother*", 2, 1);
}
TEST_F(ARecoveringJob, HasFlatDiskUse) { expect_success("Checkpoints.KeepDisk*", 2, 0); }
TEST_F(ARecoveringJob, NeverSeesHalfACheckpoint) { expect_success("Checkpoints.AreAtomic", 1, 8); }
TEST_F(ARecoveringJob, IsRefusedAMisplacedCheckpoint) {
  expect_success("Checkpoints.AreRefused*", 2, 0);
}
TEST_F(ARecoveringJob, MayBeWrittenInC) { expect_success("Checkpoints.WorkFromC", 2, 1); }
TEST_F(ARecoveringJob, IsRefusedWhatReplayCannotCover) { expect_success("Asks.*", 2, 0); }

TEST_F(ARecoveringJob, IsStoppedIfTwoThreadsReceiveAtOnce) {
  EXPECT_THAT(failure("Receives.*"), HasSubstr("only one thread at a time may receive"));
}

TEST_F(ARecoveringJob, IsStoppedAndToldWhereItDiverged) {
  for (const auto& [step, place] : std::map<std::string, std::string>{
           {"receive",
            "event 0: before, it was a receive from rank 1 with tag 1 in the world, and now it is "
            "a receive from rank 1 with tag 9"},
           {"probe", "event 1: before, it was a probe for any rank with tag 2"},
           {"extra",
            "event 1: before, it was a probe for any rank with tag 2 in the world, and now it is a "
            "send to rank 0"},
           {"leave", "message 0 to rank 1: before, it was sent, and now the program leaves"},
           {"tag",
            "message 0 to rank 1: before, it was 8 bytes with tag 3 in the world, and now it is 8 "
            "bytes with tag 4"},
           {"bytes", "its bytes differ"}}) {
    EXPECT_THAT(failure("Diverges.*", step),
                ::testing::AllOf(HasSubstr("rank 0: the replay diverged at"), HasSubstr(place)));
  }
}

std::string spoiling(const std::string& file, int offset) {
  return "printf X | dd status=none conv=notrunc bs=1 seek=" + std::to_string(offset) +
         " of=" + file;
}

TEST_F(ARecoveringJob, DropsATornLastRecord) {
  expect_success("Finds.*", 2, 1, spoiling("to-1/0000000000000000.log", 32 + 2 * 32 + 24));
  expect_success("Finds.*", 2, 1, spoiling("events/0000000000000000.log", 32 + 3 * 32 + 8));
}

TEST_F(ARecoveringJob, NamesAFileThatIsDamagedOrOfAnotherVersion) {
  for (const std::string file :
       {"to-1/0000000000000000.log", "events/0000000000000000.log", "checkpoint"}) {
    EXPECT_THAT(failure("Finds.*", spoiling(file, 40)),
                HasSubstr("/rank-0/" + file + "' is damaged"));
    EXPECT_THAT(failure("Finds.*", spoiling(file, 8)),
                HasSubstr("/rank-0/" + file + "' has version 88"));
  }
  EXPECT_THAT(failure("Finds.*", "rm -r events"), HasSubstr("/rank-0/events' is damaged"));
}

TEST_F(ARecoveringJob, GetsAnErrorForAFullDisk) {
  if (!can_make_small_disk(scratch.path)) GTEST_SKIP() << "a small disk needs root";
  prefix = with_small_disk(scratch.path);
  const Outcome outcome = cli::testing::run(words("Fills.*", 1));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.lines, ::testing::Contains("went on"));
  EXPECT_THAT(outcome.errors, HasSubstr("/rank-0/to-0/new.spare' cannot be written: No space"));
  EXPECT_THAT(failure("Records.*", "", 1),
              HasSubstr("/rank-0/events/new.spare' cannot be written"));
}

TEST_F(ARecoveringJob, EndsWhenARankHasHadItsRestartsOrAnotherHasLeft) {
  expect_success("Loses.*", 2, 0);
  const Outcome late = cli::testing::run(words("Loses.*", 2, "die"));
  EXPECT_EQ(late.status, 128 + SIGKILL);
  EXPECT_THAT(late.errors, HasSubstr("some rank has left the job"));
  options = {"--max-restarts", "3"};
  const Outcome worn = cli::testing::run(words("Checkpoints.AreAtomic", 2));
  EXPECT_EQ(worn.status, 128 + SIGKILL);
  EXPECT_THAT(worn.errors,
              ::testing::AllOf(HasSubstr("restart 3 of 3"), HasSubstr("all of its 3 restarts"),
                               HasSubstr("logs are kept in '" + scratch.path.string())));
}

TEST_F(ARecoveringJob, KeepsItsLogsIfAskedAndForItsOwnerAlone) {
  options = {"--keep-logs"};
  prefix = {"sh", "-c", R"(umask 0 && exec "$@")", "sh"};
  ASSERT_EQ(cli::testing::run(words("Finds.*", 2, "true")).status, 0);
  int files = 0;
  for (const auto& entry : fs::recursive_directory_iterator(scratch.path)) {
    EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << entry;
    files += entry.is_regular_file() ? 1 : 0;
  }
  EXPECT_EQ(files, 9);
}

TEST_F(ARecoveringJob, HasItsFlagsChecked) {
  for (const auto& [flags, complaint] : std::vector<std::pair<Words, std::string>>{
           {{"--on-failure", "continue"}, "leave out --on-failure"},
           {{"--max-restarts", "-1"}, "--max-restarts"},
           {{"--logger", "@somewhere"}, "--logger-key-file"}}) {
    options = flags;
    const Outcome outcome = cli::testing::run(words("Asks.*"));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.errors, HasSubstr(complaint));
  }
}

class ALogger : public ARecoveringJob {
 protected:
  ALogger() {
    fs::create_directories(events);
    fs::permissions(home, fs::perms::owner_all);
    std::ofstream(key) << "the key of a logger for tests";
    options = {"--logger", home / "socket", "--logger-key-file", key};
    start_logger({});
  }
  ~ALogger() override { fs::remove_all(home); }

  void start_logger(Words command) {
    command.insert(command.end(),
                   {"sh", "-c", R"(exec "$@" 2>&1)", "sh", oriel_path(), "logger", "--listen",
                    home / "socket", "--key-file", key, "--directory", events});
    logger.emplace(command);
    EXPECT_THAT(logger->read_line(), HasSubstr("keeping events"));
  }

  const fs::path home = scratch.path.string() + "-logger";
  const fs::path events = home / "events";
  const fs::path key = home / "key";
  std::optional<Command> logger;
};

TEST_F(ALogger, ServesOneJobAfterAnotherAndForgetsThoseThatSucceed) {
  expect_success("Replay.GivesEvery*", 3, 2);
  expect_success("Replay.Delivers*", 4, 4);
  expect_success("Checkpoints.AreWhere*", 3, 3);
  expect_success("Finds.*", 2, 1, "test ! -e events");
  EXPECT_TRUE(fs::is_empty(events));
  kill(logger->id(), SIGTERM);
  EXPECT_EQ(logger->finish().status, 0);
}

TEST_F(ALogger, IsSentNothingByRequestsThatOutliveClose) {
  expect_success("Collectives.InFlightFail*", 2, 1);
}

TEST_F(ALogger, NamesItsDamagedFile) {
  const std::string files = "$(echo " + events.string() + "/*-rank-0/*.log)";
  EXPECT_THAT(failure("Finds.*", spoiling(files, 16)),
              HasSubstr("-rank-0/0000000000000000.log' is damaged"));
}

TEST_F(ALogger, WithAFullDiskStopsTheJobAndLivesOn) {
  if (!can_make_small_disk(events)) GTEST_SKIP() << "a small disk needs root";
  start_logger(with_small_disk(events));
  EXPECT_THAT(failure("Records.*", "", 1),
              ::testing::AllOf(HasSubstr("the event logger at"),
                               HasSubstr("-rank-0/new.spare' cannot be written: No space")));
  kill(logger->id(), SIGTERM);
  EXPECT_EQ(logger->finish().status, 0);
}

TEST_F(ALogger, ThatDiesStopsTheJob) {
  Command job(words("Outlives.*", 1));
  while (job.read_line() != "started") continue;
  logger.reset();
  const Outcome outcome = job.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("rank 0: the event logger at '" + home.string()));
}

TEST_F(ALogger, WithAnotherKeyIsNamed) {
  std::ofstream(key) << "not the key that the logger has";
  EXPECT_THAT(failure("Asks.*"),
              ::testing::AllOf(HasSubstr("the event logger at"), HasSubstr("another key")));
}

}  // namespace
}  // namespace oriel::recovery
