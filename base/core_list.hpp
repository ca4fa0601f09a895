// Lists of cores, as the kernel gives them and as users write them.
#pragma once

#include <fmt/core.h>
#include <sched.h>

#include <cerrno>
#include <charconv>
#include <oriel/error.hpp>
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

/// Calls `visit` with each core of a list such as `0,2-5`, in its order. Throws `bad_option`,
/// naming `what`, at an item that is neither a core nor a rising range.
template <class Visit>
void for_each_core(std::string_view what, std::string_view list, Visit visit) {
  const auto read = [](std::string_view text, int& core) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), core);
    return error == std::errc() && end == text.data() + text.size() && !text.starts_with('-');
  };
  for (std::size_t start = 0; start <= list.size();) {
    const std::string_view item = list.substr(start, list.find(',', start) - start);
    const std::size_t dash = item.find('-');
    int core = 0;
    int last = 0;
    if (!read(item.substr(0, dash), core) ||
        !read(dash == std::string_view::npos ? item : item.substr(dash + 1), last) || core > last) {
      throw Error(Errc::bad_option,
                  fmt::format("{}: '{}' is not a core or a rising range; write a list like 0,2-5",
                              what, item));
    }
    while (core < last) visit(core++);
    visit(last);
    start += item.size() + 1;
  }
}

}  // namespace oriel::base
