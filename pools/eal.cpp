#include "pools/eal.hpp"

#include <fmt/format.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <oriel/error.hpp>
#include <utility>
#include <vector>

#include "pools/thread.hpp"

namespace oriel::pools {
namespace {

struct Log {
  std::mutex mutex;
  std::string text;
};

// Never destroyed: the EAL's threads outlive static destructors.
Log& captured_log() {
  static Log& log = *new Log;
  return log;
}

ssize_t capture(void* /*cookie*/, const char* text, std::size_t size) {
  constexpr std::size_t kept = 512;
  Log& log = captured_log();
  const std::lock_guard lock(log.mutex);
  log.text.append(text, size);
  if (log.text.size() > kept) log.text.erase(0, log.text.size() - kept);
  return static_cast<ssize_t>(size);
}

// The heap serves only the ports' own structures. Pools map their memory themselves, which lets
// them use hugepages without a hugetlbfs mount, and do without when another rank took the last.
void initialise() {
  rte_openlog_stream(::fopencookie(nullptr, "w", {nullptr, capture, nullptr, nullptr}));
  std::vector<std::string> words{"oriel",
                                 "--no-huge",
                                 "--no-pci",
                                 "--no-shconf",
                                 "--no-telemetry",
                                 "--log-level=*:error",
                                 "-m32",
                                 fmt::format("--lcores=0@{}", ::sched_getcpu()),
                                 fmt::format("--file-prefix=oriel{}", ::getpid())};
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const int result = rte_eal_init(static_cast<int>(words.size()), arguments.data());
  ::rmdir(rte_eal_get_runtime_dir());  // made even when there is nothing to keep in it
  if (result < 0) {
    throw Error(Errc::wire_unavailable,
                fmt::format("DPDK did not start: {}. {}", rte_strerror(rte_errno), take_eal_log()));
  }
}

std::exception_ptr start_once() {
  std::exception_ptr failure;
  if (rte_lcore_count() != 0) return failure;
  // rte_eal_init pins the thread that calls it, so that thread is not the program's.
  start_thread([&] {
    try {
      initialise();
    } catch (...) {
      failure = std::current_exception();
    }
  }).join();
  return failure;
}

}  // namespace

void start_eal() {
  static const std::exception_ptr failure = start_once();
  if (failure) std::rethrow_exception(failure);
}

std::mutex& control_plane() noexcept {
  static std::mutex mutex;
  return mutex;
}

std::string take_eal_log() {
  Log& log = captured_log();
  const std::lock_guard lock(log.mutex);
  std::replace(log.text.begin(), log.text.end(), '\n', ' ');
  return std::exchange(log.text, {});
}

}  // namespace oriel::pools
