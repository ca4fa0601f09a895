// What the user asked `oriel run` to start.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace oriel::cli {

/// Far more than one host can poll for, and few enough that a typing slip is no fork bomb.
inline constexpr int max_ranks = 1024;

struct Job {
  int size = 1;
  /// Handed to the ranks as they are: the library judges them.
  std::optional<std::string> wire;
  std::optional<std::string> faults;
  /// Whether the other ranks go on when one fails.
  bool continues = false;
  /// The ranks take these in turn. With none, they are not pinned.
  std::vector<int> cores;
  /// The program and its arguments.
  std::vector<std::string> command;
};

}  // namespace oriel::cli
