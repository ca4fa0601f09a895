// The command line: help, version, and what is refused.
#include <gmock/gmock.h>

#include "tests/cli/command.hpp"

namespace oriel::cli::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

void expect_refusal(Words arguments, const std::string& message, int status = 2) {
  arguments.insert(arguments.begin(), oriel_path());
  const Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, status) << message;
  EXPECT_THAT(outcome.errors, HasSubstr(message));
  EXPECT_THAT(outcome.lines, IsEmpty());
}

TEST(Usage, VersionIsTheProjects) {
  const Outcome outcome = run({oriel_path(), "--version"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.lines, ElementsAre("oriel " ORIEL_EXPECTED_VERSION));
}

TEST(Usage, HelpCoversEachSubcommand) {
  const Outcome outcome = run({oriel_path(), "--help"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.lines, Contains(HasSubstr("  run ")));
  EXPECT_THAT(outcome.lines, Contains(HasSubstr("  bench ")));
  EXPECT_THAT(run({oriel_path(), "run", "--help"}).lines, Contains(HasSubstr("--cores")));
  EXPECT_THAT(run({oriel_path(), "bench", "--help"}).lines, Contains(HasSubstr("--window")));
}

TEST(Usage, MissingOrUnknownSubcommandIsRefused) {
  expect_refusal({}, "Usage: oriel");
  expect_refusal({"walk"}, "walk");
}

TEST(Usage, BadRankCountIsRefusedWithTheLimit) {
  for (const char* count : {"0", "-1", "1025", "99999999999999999999", "two", ""}) {
    expect_refusal({"run", "-n", count, "--", "echo"}, "1 to 1024");
  }
  expect_refusal({"run", "--", "echo"}, "--ranks is required");
}

TEST(Usage, BadCoreListIsRefused) {
  expect_refusal({"run", "-n", "1", "--cores", "{}", "--", "echo"}, "'{}' is not a core");
  expect_refusal({"run", "-n", "1", "--cores", "", "--", "echo"}, "'' is not a core");
  expect_refusal({"run", "-n", "1", "--cores", "70000", "--", "echo"}, "70000 is not available");
}

TEST(Usage, ProgramMustFollowTheSeparator) {
  expect_refusal({"run", "-n", "1"}, "no program to run");
  expect_refusal({"run", "-n", "1", "--"}, "no program to run");
  expect_refusal({"run", "-n", "1", "echo"}, "the program follows '--'");
  expect_refusal({"run", "-n", "1", "--fast", "--", "echo"}, "'--fast' is not an option");
}

TEST(Usage, ProgramThatCannotRunIsReportedOnce) {
  const Outcome outcome = run({oriel_path(), "run", "-n", "3", "--", "no such {} %s program"});
  EXPECT_EQ(outcome.status, 127);
  EXPECT_EQ(outcome.errors,
            "oriel: cannot run 'no such {} %s program': No such file or directory\n");
  expect_refusal({"run", "-n", "3", "--", "/dev/null"}, "'/dev/null': Permission denied", 126);
}

TEST(Usage, BenchRefusesAnUnknownWindow) {
  expect_refusal({"bench", "--window", "bay"}, "allocate");
}

TEST(Usage, BenchRefusesOptionsThatWouldHaveNoEffect) {
  expect_refusal({"bench", "--plain", "--scale", "0"}, "--scale");
  expect_refusal({"bench", "--only", "put"}, "--plain");
  expect_refusal({"bench", "--plain", "--only", "pot"}, "no figure's name contains 'pot'", 1);
  expect_refusal({"bench", "--interface", "service", "--window", "create"}, "leave out", 1);
  expect_refusal({"bench", "--listen", "@bench"}, "--interface service", 1);
}

TEST(Usage, BenchReportsTheLibrarysError) {
  const Outcome outcome = run({"env", "ORIEL_WIRE=twine", oriel_path(), "bench"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("twine"));
}

}  // namespace
}  // namespace oriel::cli::testing
