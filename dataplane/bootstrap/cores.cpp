#include "dataplane/bootstrap/cores.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "base/core_list.hpp"
#include "base/thread.hpp"
#include "drivers/settings.hpp"

namespace oriel::dataplane {
namespace {

void add_range(std::string_view what, const base::CoreRange& range, std::vector<int>& cores) {
  const auto core_in = [&](std::string_view text) {
    return drivers::parse_number(fmt::format("a core in {}", what), text, 0, CPU_SETSIZE - 1);
  };
  const int first = core_in(range.first);
  const int last = core_in(range.last);
  if (first > last) {
    throw Error(Errc::bad_option, fmt::format("the range '{}' in {} falls; write {}-{}", range.text,
                                              what, last, first));
  }
  for (int core = first; core <= last; ++core) cores.push_back(core);
}

// Only the kernel knows which cores are online and in the process's cpuset, so a thread tries them.
void check_usable(std::string_view what, const std::vector<int>& cores) {
  const auto is_usable = [](int core) { return pin(::pthread_self(), core); };
  auto refused = cores.end();
  base::start_thread([&] { refused = std::ranges::find_if_not(cores, is_usable); }).join();
  if (refused == cores.end()) return;
  throw Error(Errc::bad_option,
              fmt::format("core {} in {} does not exist, is offline or is outside this process's "
                          "cpuset; choose from those that 'lscpu' shows",
                          *refused, what));
}

struct Turns {
  std::mutex mutex;
  std::set<std::pair<std::vector<int>, std::size_t>> taken;  // each list has turns of its own
};

// Never destroyed, since a node may be a static object.
Turns& turns() {
  static Turns& turns = *new Turns;
  return turns;
}

}  // namespace

std::vector<int> parse_cores(std::string_view what, std::string_view list) {
  if (list.empty()) {
    throw Error(Errc::bad_option,
                fmt::format("{} names no core; write a list such as 2-5,8", what));
  }
  std::vector<int> cores;
  for (const base::CoreRange& range : base::core_ranges(list)) add_range(what, range, cores);
  check_usable(what, cores);
  return cores;
}

bool pin(pthread_t thread, int core) noexcept {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  return ::pthread_setaffinity_np(thread, sizeof only, &only) == 0;
}

CoreLease::CoreLease(std::vector<int> cores, int place, int ranks) : cores_(std::move(cores)) {
  const std::lock_guard lock(turns().mutex);
  while (!turns().taken.emplace(cores_, turn_).second) ++turn_;
  core_ = cores_[(turn_ * ranks + place) % cores_.size()];
}

CoreLease::~CoreLease() {
  const std::lock_guard lock(turns().mutex);
  std::erase_if(turns().taken,
                [&](const auto& turn) { return turn.first == cores_ && turn.second == turn_; });
}

}  // namespace oriel::dataplane
