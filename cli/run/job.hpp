// What the user asked `oriel run` to start.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace oriel::cli {

/// More than one host can poll for, and few enough that a mistyped count is no fork bomb.
inline constexpr int max_ranks = 1024;

struct Recovery {
  int max_restarts = 10;              ///< For each rank.
  std::optional<std::string> parent;  ///< Where the logs' directory is made.
  bool keeps_logs = false;
  std::optional<std::string> logger;  ///< The address of an `oriel logger`.
  std::optional<std::string> logger_key_file;
  std::optional<std::string> logger_wire;
};

struct Job {
  int size = 1;
  std::optional<std::string> wire;  ///< Passed to the ranks unchecked, as `faults` is.
  std::optional<std::string> faults;
  bool continues = false;            ///< Whether the other ranks go on when one fails.
  std::optional<Recovery> recovery;  ///< Set if killed ranks are restarted.
  std::vector<int> cores;            ///< Given out round-robin. Empty if ranks are not pinned.
  std::vector<std::string> command;  ///< The program and its arguments.
};

}  // namespace oriel::cli
