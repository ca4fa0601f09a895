// Starting and adopting the EAL. It starts once in a process, so each test runs in a new one.
#include "pools/eal.hpp"

#include <gtest/gtest.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "pools/fragment_pool.hpp"

namespace oriel::pools {
namespace {

// GoogleTest does not report a child's assertions, so a child says what failed on stderr.
void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "expected that %s\n", what);
  std::_Exit(EXIT_FAILURE);
}

[[noreturn]] void run_and_exit(void (*scenario)()) {
  std::fflush(stdout);  // what GoogleTest has printed is not the scenario's
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  scenario();
  std::fflush(nullptr);
  std::_Exit(EXIT_SUCCESS);
}

void expect_silent_success_in_new_process(void (*scenario)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_and_exit(scenario), testing::ExitedWithCode(EXIT_SUCCESS), "^$");
}

cpu_set_t affinity() {
  cpu_set_t cores;
  require(::sched_getaffinity(0, sizeof cores, &cores) == 0, "the affinity can be read");
  return cores;
}

void start_as_a_program_would() {
  std::vector<std::string> words{"program",
                                 "--no-huge",
                                 "--no-pci",
                                 "--no-shconf",
                                 "--no-telemetry",
                                 "--log-level=*:error",
                                 "--lcores=3@" + std::to_string(::sched_getcpu()),
                                 "--file-prefix=program" + std::to_string(::getpid())};
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const int result = rte_eal_init(static_cast<int>(words.size()), arguments.data());
  ::rmdir(rte_eal_get_runtime_dir());
  require(result >= 0, "the program's EAL starts");
}

TEST(Eal, StartsSilentlyAndLeavesTheCallersAffinityAlone) {
  expect_silent_success_in_new_process([] {
    const cpu_set_t before = affinity();
    require(rte_lcore_count() == 0, "no EAL runs yet");
    start_eal();
    const cpu_set_t after = affinity();
    require(rte_lcore_count() == 1, "the EAL runs");
    require(CPU_EQUAL(&before, &after), "the affinity is as it was");
  });
}

TEST(Eal, StartsOnlyOnceAndLeavesNoRuntimeDirectory) {
  expect_silent_success_in_new_process([] {
    start_eal();
    start_eal();
    require(::access(rte_eal_get_runtime_dir(), F_OK) != 0, "the runtime directory is gone");
  });
}

TEST(Eal, ThatTheProgramStartedIsAdopted) {
  expect_silent_success_in_new_process([] {
    start_as_a_program_would();
    const std::FILE* log = rte_log_get_stream();
    start_eal();
    require(rte_get_main_lcore() == 3, "the program's lcores stand");
    require(rte_log_get_stream() == log, "the program keeps its log");
    FragmentPool pool({.frames = 256});
    require(pool.take_max(Purpose::data) != nullptr, "a pool works");
  });
}

}  // namespace
}  // namespace oriel::pools
