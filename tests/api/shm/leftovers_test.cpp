// What a killed job leaves. `Command::finish` checks that no process is left, and nothing in
// TMPDIR.
#include <sched.h>
#include <sys/mount.h>

#include <array>
#include <csignal>
#include <set>

#include "tests/api/shm/job.hpp"
#include "tests/cli/command.hpp"

namespace oriel::test {
namespace {

namespace fs = std::filesystem;
using cli::testing::Command;

enum class Victims { ranks, launcher, both };

/// With the privilege for it, keeps other programs' files out of the comparison.
void use_private_directories() {
  if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0) return;
  for (const char* directory : {"/dev/shm", "/run"}) mount("tmpfs", directory, "tmpfs", 0, nullptr);
}

std::set<fs::path> files_in(std::initializer_list<fs::path> directories) {
  std::set<fs::path> files;
  for (const fs::path& directory : directories) {
    std::error_code absent;
    files.insert(fs::directory_iterator(directory, absent), {});
  }
  return files;
}

void kill_a_job(const std::string& wire, Victims victims, const fs::path& runtime) {
  // Every DPDK program shares one of these, so none may remove it. What is in it still counts.
  const std::array<fs::path, 2> dpdk{"/run/dpdk", runtime / "dpdk"};
  std::error_code unprivileged;
  for (const fs::path& directory : dpdk) {
    if (wire == "memif") fs::create_directory(directory, unprivileged);
  }
  const auto files = [&] { return files_in({"/dev/shm", "/run", runtime, dpdk[0], dpdk[1]}); };
  const std::set<fs::path> before = files();
  Command job({"env", "XDG_RUNTIME_DIR=" + runtime.native(), cli::testing::oriel_path(), "run",
               "-n", "3", "--wire", wire, "--", ORIEL_IDLE_RANK});
  const cli::testing::Words ranks = job.read_lines(3);
  // Stopped first, so that none sees another die and tidies up.
  for (const int signal : {SIGSTOP, SIGKILL}) {
    if (victims == Victims::launcher) break;
    for (const std::string& rank : ranks) kill(std::stoi(rank), signal);
  }
  if (victims != Victims::ranks) kill(job.id(), SIGKILL);
  EXPECT_NE(job.finish().status, 0);
  EXPECT_EQ(files(), before);
}

void expect_no_leftovers(const std::string& wire, Victims victims) {
  const Job scratch(1);
  Child test([&] {
    use_private_directories();
    kill_a_job(wire, victims, scratch.directory());
  });
  EXPECT_TRUE(test.passes());
}

TEST(NoFileIsLeft, WhenTheRanksAreKilled) { expect_no_leftovers("auto", Victims::ranks); }

TEST(NoFileIsLeft, WhenTheLauncherIsKilled) { expect_no_leftovers("auto", Victims::launcher); }

TEST(NoFileIsLeft, WhenBothAreKilled) { expect_no_leftovers("auto", Victims::both); }

TEST(NoFileIsLeft, WhenBothAreKilledOnMemif) { expect_no_leftovers("memif", Victims::both); }

}  // namespace
}  // namespace oriel::test
