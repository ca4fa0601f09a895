// Lists processes and their descriptors, from /proc.
#pragma once

#include <cctype>
#include <cstdlib>
#include <vector>

#include "base/directory.hpp"

namespace oriel::cli {

/// The entries whose names are numbers. None if the directory cannot be read, as when its process
/// has exited.
inline std::vector<int> numbers_in(const std::string& directory) {
  std::vector<int> numbers;
  base::for_each_entry(directory.c_str(), [&](std::string_view name) {
    if (std::isdigit(name.front()) != 0) numbers.push_back(std::atoi(name.data()));
  });
  return numbers;
}

inline std::vector<pid_t> all_processes() { return numbers_in("/proc"); }

}  // namespace oriel::cli
