// Lists the processes of this machine.
#pragma once

#include <sys/types.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace oriel::cli {

/// Those of every user.
inline std::vector<pid_t> all_processes() {
  std::vector<pid_t> processes;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    const pid_t process = std::atoi(entry->path().filename().c_str());
    if (process > 0) processes.push_back(process);
  }
  return processes;
}

}  // namespace oriel::cli
