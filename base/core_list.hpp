// Lists of cores, as the kernel gives them and as users write them.
#pragma once

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <system_error>
#include <vector>

namespace oriel::base {

/// The cores that a thread may run on, in rising order. Thread 0 is the caller.
inline std::vector<int> allowed_cores(pid_t thread = 0) {
  cpu_set_t allowed;
  if (::sched_getaffinity(thread, sizeof allowed, &allowed) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot read the allowed cores");
  }
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

/// One item of a list such as `0,2-5`, not yet checked. For a single core, `first` equals `last`.
struct CoreRange {
  std::string_view text;
  std::string_view first;
  std::string_view last;
};

/// The items point into `list`. An empty list gives one empty item.
inline std::vector<CoreRange> core_ranges(std::string_view list) {
  std::vector<CoreRange> ranges;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    const std::string_view text = list.substr(start, end - start);
    const std::size_t dash = text.find('-', 1);  // a leading dash is a minus sign
    ranges.push_back({text, text.substr(0, dash),
                      dash == std::string_view::npos ? text : text.substr(dash + 1)});
    start = end + 1;
  }
  return ranges;
}

}  // namespace oriel::base
