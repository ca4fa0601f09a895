// What each rank is given: its environment, directory, core, arguments and input.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "base/core_list.hpp"
#include "tests/cli/command.hpp"

namespace oriel::cli::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAreArray;

constexpr const char* list_cores = "sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status";

Words rank_and_cores(int ranks, const Words& options = {}) {
  return run(shell_job(ranks, fmt::format("echo $ORIEL_RANK $({})", list_cores), options)).lines;
}

Words prefixed(Words prefix, const Words& rest) {
  prefix.insert(prefix.end(), rest.begin(), rest.end());
  return prefix;
}

TEST(Start, EachRankKnowsItsPlace) {
  const Outcome outcome = run(shell_job(3, "echo $ORIEL_RANK of $ORIEL_SIZE"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.lines, ElementsAre("0 of 3", "1 of 3", "2 of 3"));
  EXPECT_EQ(outcome.errors, "");
}

TEST(Start, TheLargestJobRuns) {
  const Outcome outcome = run({oriel_path(), "run", "-n", "1024", "--", "echo"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.lines, SizeIs(1024));
}

TEST(Start, WireAndFaultsOverrideTheEnvironmentOnlyWhenGiven) {
  const Words environment{"env", "--unset=ORIEL_FAULTS", "ORIEL_WIRE=inherited"};
  const std::string script = R"(echo "$ORIEL_WIRE|${ORIEL_FAULTS-unset}")";
  EXPECT_THAT(run(prefixed(environment, shell_job(1, script))).lines,
              ElementsAre("inherited|unset"));
  const Words options{"--wire", "[a b,$c]", "--faults", "drop=0.1,seed=1"};
  EXPECT_THAT(run(prefixed(environment, shell_job(1, script, options))).lines,
              ElementsAre("[a b,$c]|drop=0.1,seed=1"));
}

TEST(Start, ArgumentsArriveUntouched) {
  const Words arguments{"",       "two words", "[a,b]", "++",    "--",
                        "--help", "-n",        "bench", "$HOME", "*"};
  const Words printer{oriel_path(), "run", "-n", "1", "--", "printf", "%s\\n"};
  EXPECT_THAT(run(prefixed(printer, arguments)).lines, UnorderedElementsAreArray(arguments));
}

TEST(Start, DirectoryAndKeyArePrivate) {
  const std::string script = R"sh(
      [ "$(dirname "$ORIEL_JOB_DIR")" = "$TMPDIR" ] &&
      [ "$(dirname "$ORIEL_KEY_FILE")" = "$ORIEL_JOB_DIR" ] &&
      echo $(stat -c %a "$ORIEL_JOB_DIR") $(stat -c '%a %s' "$ORIEL_KEY_FILE"))sh";
  EXPECT_THAT(run(shell_job(1, script)).lines, ElementsAre("700 600 32"));
}

TEST(Start, RanksShareAKeyAndJobsDoNot) {
  const Words job = shell_job(2, R"(sha256sum <"$ORIEL_KEY_FILE")");
  const Words first = run(job).lines;
  ASSERT_THAT(first, SizeIs(2));
  EXPECT_EQ(first[0], first[1]);
  EXPECT_NE(first, run(job).lines);
}

TEST(Start, DirectoryIsShortAndAbsoluteWhateverTmpdirIs) {
  for (const std::string& choice : Words{"", ".", "/tmp/" + std::string(60, 'x')}) {
    const Outcome outcome = run(prefixed({"env", "--chdir=/tmp", "TMPDIR=" + choice},
                                         shell_job(1, R"(echo "$ORIEL_JOB_DIR")")));
    ASSERT_THAT(outcome.lines, ElementsAre(MatchesRegex("/tmp/(\\./)?oriel-[0-9a-f]{12}")));
    EXPECT_FALSE(std::filesystem::exists(outcome.lines.front()));
  }
}

TEST(Start, UnusableTmpdirIsNamed) {
  const Outcome outcome = run(prefixed({"env", "TMPDIR=/dev/null"}, shell_job(1, "true")));
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.errors, HasSubstr("'/dev/null': Not a directory; set TMPDIR"));
}

TEST(Start, EachRankGetsItsOwnCoreWhenThereAreEnough) {
  Words expected;
  for (const int core : base::allowed_cores()) {
    expected.push_back(fmt::format("{} {}", expected.size(), core));
  }
  EXPECT_THAT(rank_and_cores(static_cast<int>(expected.size())),
              UnorderedElementsAreArray(expected));
}

TEST(Start, RanksThatOutnumberTheCoresAreNotPinned) {
  const int ranks = static_cast<int>(base::allowed_cores().size()) + 1;
  const Words lines = run(shell_job(ranks, list_cores)).lines;
  EXPECT_THAT(lines, SizeIs(ranks));
  EXPECT_THAT(lines, Each(run({"sh", "-c", list_cores}).lines.at(0)));
}

TEST(Start, RanksTakeListedCoresInTurn) {
  const int low = base::allowed_cores().front();
  const int high = base::allowed_cores().back();
  EXPECT_THAT(
      rank_and_cores(3, {"--cores", fmt::format("{},{}", high, low)}),
      ElementsAre(fmt::format("0 {}", high), fmt::format("1 {}", low), fmt::format("2 {}", high)));
}

TEST(Start, OnlyRankZeroReadsInput) {
  Command job(shell_job(3, "read line; echo $ORIEL_RANK:$line"));
  EXPECT_THAT(job.read_lines(2), ElementsAre("1:", "2:"));
  job.type("hello\n");
  EXPECT_THAT(job.finish().lines, ElementsAre("0:hello"));
}

TEST(Start, RankZeroReadsTheTerminal) {
  Command job(shell_job(2, "test -t 0 && read line; echo $ORIEL_RANK:$line"), Input::terminal);
  job.type("hello\n");
  EXPECT_THAT(job.finish().lines, ElementsAre("0:hello", "1:"));
}

TEST(Start, BackgroundJobLeavesTheTerminalToTheShell) {
  const Words shell{"sh", "-mc", R"("$@" & wait)", "sh"};
  Command job(prefixed(shell, shell_job(1, "readlink /proc/self/fd/0")), Input::terminal);
  EXPECT_THAT(job.finish().lines, ElementsAre("/dev/null"));
}

TEST(Start, ClosedInputIsNoObstacle) {
  const Words shell{"sh", "-c", R"(exec "$@" <&-)", "sh"};
  const std::string script = "[ $ORIEL_RANK = 0 ] || readlink /proc/self/fd/0";
  const Outcome outcome = run(prefixed(shell, shell_job(2, script)));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.lines, ElementsAre("/dev/null"));
}

}  // namespace
}  // namespace oriel::cli::testing
