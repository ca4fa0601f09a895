#include "dataplane/bootstrap/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "base/core_list.hpp"
#include "base/thread.hpp"
#include "dataplane/bootstrap/option.hpp"

namespace oriel::dataplane {
namespace {

Error no_such_core(std::string_view what, int core) {
  return bad_option(
      "core {} in {} does not exist, is offline or is outside this process's cpuset; choose from "
      "those that 'lscpu' shows",
      core, what);
}

// Only the kernel knows which cores are online and in the process's cpuset, so a thread tries them.
void check_usable(std::string_view what, const std::vector<int>& cores) {
  const auto is_usable = [](int core) { return pin(::pthread_self(), core); };
  auto refused = cores.end();
  base::start_thread([&] { refused = std::ranges::find_if_not(cores, is_usable); }).join();
  if (refused != cores.end()) throw no_such_core(what, *refused);
}

struct Rounds {
  std::mutex mutex;
  std::set<std::pair<std::vector<int>, std::size_t>> taken;  // by list of cores
};

// Never destroyed, since a node may be a static object.
Rounds& rounds() {
  static Rounds& rounds = *new Rounds;
  return rounds;
}

}  // namespace

std::vector<int> parse_cores(std::string_view what, std::string_view list) {
  if (list.empty()) {
    throw bad_option("{} names no core; write a list such as 2-5,8", what);
  }
  std::vector<int> cores;
  base::for_each_core(what, list, [&](int core) {
    if (core >= CPU_SETSIZE) throw no_such_core(what, core);
    cores.push_back(core);
  });
  check_usable(what, cores);
  return cores;
}

bool pin(pthread_t thread, int core) noexcept {
  const cpu_set_t only = only_core(core);
  return ::pthread_setaffinity_np(thread, sizeof only, &only) == 0;
}

CoreLease::CoreLease(std::vector<int> cores, int place, int ranks) : cores_(std::move(cores)) {
  const std::lock_guard lock(rounds().mutex);
  while (!rounds().taken.emplace(cores_, round_).second) ++round_;
  core_ = cores_[(round_ * ranks + place) % cores_.size()];
}

CoreLease::~CoreLease() {
  const std::lock_guard lock(rounds().mutex);
  std::erase_if(rounds().taken,
                [&](const auto& round) { return round.first == cores_ && round.second == round_; });
}

}  // namespace oriel::dataplane
