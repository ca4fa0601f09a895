// How a job ends, and what is said about it. `Command::finish` checks each time that no process and
// no directory is left; a rank's `sleep 100` stands for work that outlasts the test's time limit.
#include <gmock/gmock.h>

#include <csignal>

#include "tests/cli/command.hpp"

namespace oriel::cli::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Reports each signal that would end it, and so has to be killed.
constexpr const char* stubborn_rank = R"(
    for name in INT TERM HUP; do trap "echo $ORIEL_RANK $name" $name; done
    (trap '' INT TERM HUP; echo ready; exec sleep 100) &
    until wait; do :; done)";

/// Leaves a child, an orphan in a session of its own, and files.
constexpr const char* untidy_rank = R"(
    mkdir "$ORIEL_JOB_DIR/$ORIEL_RANK" && touch "$ORIEL_JOB_DIR/$ORIEL_RANK/file"
    sleep 100 &
    (setsid sh -c 'sleep 100 & echo ready; wait' &)
    read line)";

/// Ends three ranks in the order 2, 0, 1 while their supervisor is not looking.
Outcome end_together(int rank_2_signal, int rank_0_signal, int rank_1_signal) {
  Command job(shell_job(3,
                        "ulimit -c 0; trap 'exit 1' USR1; trap 'exit 137' USR2; sleep 100 & "
                        "echo $ORIEL_RANK $$; [ $ORIEL_RANK = 0 ] && echo 3 $PPID; wait"));
  const Words lines = job.read_lines(4);
  const auto process = [&](int index) { return std::stoi(lines[index].substr(2)); };
  const auto end = [&](int rank, int signal) {
    kill(process(rank), signal);
    await_state(process(rank), "Z");
  };
  const pid_t supervisor = process(3);
  kill(supervisor, SIGSTOP);
  await_state(supervisor, "T");
  end(2, rank_2_signal);
  end(0, rank_0_signal);
  end(1, rank_1_signal);
  kill(supervisor, SIGCONT);
  return job.finish();
}

TEST(Failure, ExitStatusEndsTheJobAndIsReturned) {
  const Outcome outcome = run(shell_job(3, "[ $ORIEL_RANK = 1 ] && exit 7; sleep 100"));
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.errors, "oriel: rank 1 exited with status 7\n");
}

TEST(Failure, UnderContinueLetsTheOthersFinishAndIsStillReturned) {
  Command job(shell_job(2,
                        "[ $ORIEL_RANK = 1 ] && echo $$ && kill -KILL $$; read line; sleep 0.3; "
                        "echo $ORIEL_PEER_TIMEOUT_MS",
                        {"--on-failure", "continue"}));
  job.read_line();
  job.type("go on\n");
  const Outcome outcome = job.finish();
  EXPECT_EQ(outcome.status, 128 + SIGKILL);
  EXPECT_THAT(outcome.lines, ElementsAre("10000"));
  EXPECT_THAT(outcome.errors, HasSubstr("rank 1 was killed by SIGKILL (Killed); the others go on"));
}

TEST(Failure, SignalIsNamed) {
  const Outcome outcome = run(shell_job(3, "[ $ORIEL_RANK = 2 ] && kill -KILL $$; sleep 100"));
  EXPECT_EQ(outcome.status, 128 + SIGKILL);
  EXPECT_EQ(outcome.errors, "oriel: rank 2 was killed by SIGKILL (Killed)\n");
}

TEST(Failure, EarlySuccessDoesNotEndTheJob) {
  Command job(shell_job(2, "[ $ORIEL_RANK = 1 ] && echo left && exit; read line; exit $line"));
  EXPECT_EQ(job.read_line(), "left");
  job.type("5\n");
  EXPECT_EQ(job.finish().errors, "oriel: rank 0 exited with status 5\n");
}

TEST(Failure, KilledRankIsTheRootCauseBeforePeersThatExitedOrAborted) {
  const Outcome outcome = end_together(SIGUSR1, SIGABRT, SIGKILL);
  EXPECT_EQ(outcome.status, 128 + SIGKILL);
  EXPECT_THAT(outcome.errors, HasSubstr("rank 1 was killed by SIGKILL"));
}

TEST(Failure, KillThatAWrapperReportsIsTheRootCauseToo) {
  EXPECT_EQ(end_together(SIGUSR1, SIGABRT, SIGUSR2).errors,
            "oriel: rank 1 exited with status 137\n");
}

TEST(Failure, OtherwiseTheEarliestIsTheRootCause) {
  EXPECT_EQ(end_together(SIGUSR1, SIGABRT, SIGUSR1).errors, "oriel: rank 2 exited with status 1\n");
}

TEST(Failure, PeersAreAskedToEndAndThenKilled) {
  Command job(
      shell_job(2, std::string("[ $ORIEL_RANK = 0 ] && read line && exit 3;") + stubborn_rank));
  EXPECT_EQ(job.read_line(), "ready");
  job.type("fail\n");
  const Outcome outcome = job.finish();
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.lines, ElementsAre("1 TERM"));
}

TEST(Failure, StatusSurvivesAnIgnoredSigchld) {
  EXPECT_EQ(
      run({"env", "--ignore-signal=CHLD", oriel_path(), "run", "-n", "2", "--", "false"}).status,
      1);
}

TEST(Signals, EachRankGetsOneHoweverManyTheLauncherGets) {
  for (const auto& [signal, name] :
       {std::pair{SIGINT, "INT"}, {SIGTERM, "TERM"}, {SIGHUP, "HUP"}}) {
    Command job(shell_job(2, stubborn_rank));
    job.read_lines(2);
    killpg(job.id(), signal);
    EXPECT_THAT(job.read_lines(2), ElementsAre(std::string("0 ") + name, std::string("1 ") + name));
    kill(job.id(), signal);
    const Outcome outcome = job.finish();
    EXPECT_THAT(outcome.lines, IsEmpty());
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_THAT(outcome.errors, HasSubstr(std::string("ended by SIG") + name));
  }
}

TEST(Signals, ControlCReachesEachRankOnce) {
  Command job(shell_job(2, stubborn_rank), Input::terminal);
  job.read_lines(2);
  job.type("\x03");
  const Outcome outcome = job.finish();
  EXPECT_THAT(outcome.lines, ElementsAre("0 INT", "1 INT"));
  EXPECT_EQ(outcome.status, 128 + SIGINT);
}

TEST(Signals, ProgramUnderAWrapperHasTimeToCleanUp) {
  Command job(shell_job(1, R"(
      sh -c 'trap "sleep 0.2; echo cleaned; exit" TERM; (echo ready; exec sleep 100) & wait'
      echo unreachable)"));
  EXPECT_EQ(job.read_line(), "ready");
  kill(job.id(), SIGTERM);
  EXPECT_THAT(job.finish().lines, ElementsAre("cleaned"));
}

TEST(Signals, NohupKeepsTheJobRunning) {
  Words words = shell_job(1, "echo ready; read line; echo $line");
  words.insert(words.begin(), "nohup");
  Command job(words);
  EXPECT_EQ(job.read_line(), "ready");
  kill(job.id(), SIGHUP);
  job.type("alive\n");
  const Outcome outcome = job.finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.lines, ElementsAre("alive"));
}

TEST(Signals, ControlZSuspendsTheRanksUntilTheShellResumesThem) {
  Words words = shell_job(1, "echo $$; read line; echo $line");
  words.insert(words.begin(), {"sh", "-mc", R"("$@"; read line; fg >/dev/null)", "sh"});
  Command shell(words, Input::terminal);
  const pid_t rank = std::stoi(shell.read_line());
  shell.type("\x1a");
  await_state(rank, "T");
  shell.type("for the shell\nfor the rank\n");
  const Outcome outcome = shell.finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.lines, ElementsAre("for the rank"));
}

TEST(Descendants, NoneAfterSuccess) {
  Command job(shell_job(1, untidy_rank));
  EXPECT_EQ(job.read_line(), "ready");
  job.type("done\n");
  EXPECT_EQ(job.finish().status, 0);
}

TEST(Descendants, NoneAfterTheLaunchersWholeGroupIsKilled) {
  Command job(shell_job(2, std::string(untidy_rank) + "; wait"));
  EXPECT_THAT(job.read_lines(2), ElementsAre("ready", "ready"));
  killpg(job.id(), SIGKILL);
  EXPECT_EQ(job.finish().status, -SIGKILL);
}

TEST(Descendants, NoneAfterTheSupervisorIsKilled) {
  Command job(shell_job(2, "sleep 100 & echo $PPID; wait"));
  kill(std::stoi(job.read_lines(2).front()), SIGKILL);
  const Outcome outcome = job.finish();
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.errors, HasSubstr("supervisor was killed by SIGKILL"));
}

TEST(Descendants, ChildThatTheLauncherInheritedIsSpared) {
  Words words = shell_job(1, "echo hello");
  words.insert(words.begin(), {"bash", "-c", R"(exec "$@" > >(tac))", "bash"});
  EXPECT_THAT(run(words).lines, ElementsAre("hello"));
}

}  // namespace
}  // namespace oriel::cli::testing
