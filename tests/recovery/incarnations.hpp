// For scenarios whose ranks are killed and start again.
#pragma once

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "../api/harness.hpp"

namespace oriel::test {

inline int incarnation() { return environment_number("ORIEL_RESTARTS", 0); }

inline void die_in(int fatal_incarnation, Rank rank) {
  if (incarnation() == fatal_incarnation && launched_rank() == rank) std::raise(SIGKILL);
}

inline std::filesystem::path job_file(const std::string& name) {
  return std::filesystem::path(std::getenv("ORIEL_JOB_DIR")) / name;
}
inline std::filesystem::path logs_of(Rank rank) {
  return std::filesystem::path(std::getenv("ORIEL_RECOVERY_DIR")) /
         ("rank-" + std::to_string(rank));
}

// Synchronization through files, which is not logged or replayed.
inline void raise_flag(const std::string& name) { std::ofstream(job_file(name)) << "up"; }
inline void await_flag(const std::string& name) {
  while (!exists(job_file(name))) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

/// Notes what this incarnation has seen, and expects every earlier one to have seen the same.
inline void expect_as_before(const std::string& seen) {
  const std::filesystem::path path = job_file("seen-by-" + std::to_string(launched_rank()));
  std::stringstream before;
  exists(path) ? void(before << std::ifstream(path).rdbuf()) : void(before << seen);
  EXPECT_EQ(seen, before.str());
  if (::testing::Test::HasFailure()) std::_Exit(EXIT_FAILURE);
  std::ofstream(path) << seen;
}

}  // namespace oriel::test
