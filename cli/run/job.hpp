// What the user asked `oriel run` to start.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace oriel::cli {

/// Far more than one host can poll for, and few enough that a typing slip is no fork bomb.
inline constexpr int max_ranks = 1024;

struct Recovery {
  /// For each rank.
  int max_restarts = 10;
  /// Of the directory with the logs.
  std::optional<std::string> parent;
  bool keeps_logs = false;
  /// An `oriel logger`.
  std::optional<std::string> logger;
  std::optional<std::string> logger_key_file;
  std::optional<std::string> logger_wire;
};

struct Job {
  int size = 1;
  /// Handed to the ranks as they are: the library judges them.
  std::optional<std::string> wire;
  std::optional<std::string> faults;
  /// Whether the other ranks go on when one fails.
  bool continues = false;
  /// Set if killed ranks are restarted.
  std::optional<Recovery> recovery;
  /// The ranks take these in turn. With none, they are not pinned.
  std::vector<int> cores;
  /// The program and its arguments.
  std::vector<std::string> command;
};

}  // namespace oriel::cli
