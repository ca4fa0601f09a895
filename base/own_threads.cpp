#include "base/own_threads.hpp"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <mutex>
#include <set>

#include "base/call_system.hpp"
#include "base/directory.hpp"

namespace oriel::base {
namespace {

// Empty if they cannot be listed.
std::vector<pid_t> list_threads() {
  std::vector<pid_t> threads;
  const std::error_code failure = for_each_entry("/proc/self/task", [&](std::string_view id) {
    threads.push_back(std::stoi(std::string(id)));
  });
  return failure ? std::vector<pid_t>() : threads;
}

struct Adopted {
  std::mutex mutex;
  std::set<pid_t> threads;
};

// Never destroyed, since a node may be a static object.
Adopted& adopted() {
  static Adopted& adopted = *new Adopted;
  return adopted;
}

// It also forgets the adopted threads that have ended, since the kernel may reuse their ids.
std::vector<pid_t> list_program_threads() {
  const std::lock_guard lock(adopted().mutex);
  std::vector<pid_t> threads = list_threads();
  if (threads.empty()) return {};
  std::erase_if(adopted().threads, [&](pid_t id) { return std::ranges::count(threads, id) == 0; });
  std::erase_if(threads, [](pid_t id) { return adopted().threads.contains(id); });
  return threads;
}

bool is_in_private_memory(std::uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  char dash = 0;
  for (std::string rights; maps >> std::hex >> start >> dash >> end >> rights;) {
    if (start <= address && address < end) return rights.ends_with('p');
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return false;
}

// When a thread exits, the kernel clears the word that holds its id, and wakes that word as a
// shared futex (CLONE_CHILD_CLEARTID). So a join is a shared wait for a thread's id to go, though
// in memory that no other process can reach. No other wait counts: a signal handler or a process
// may end it. That includes `std::atomic::wait` and `std::latch`, whose value can equal an id, and
// which differ only in using the plain FUTEX_WAIT.
bool is_joining(pid_t thread, const std::vector<pid_t>& threads) {
  std::ifstream file(fmt::format("/proc/self/task/{}/syscall", thread));
  long call = 0;
  std::uintptr_t word = 0;
  std::uintptr_t operation = 0;
  std::uintptr_t value = 0;
  std::uintptr_t timeout = 0;
  file >> call >> std::hex >> word >> operation >> value >> timeout;
  return file && call == SYS_futex && (operation & ~FUTEX_CLOCK_REALTIME) == FUTEX_WAIT_BITSET &&
         timeout == 0 && std::ranges::count(threads, static_cast<pid_t>(value)) != 0 &&
         is_in_private_memory(word);
}

}  // namespace

// With a full heap a thread passes for the program's, which errs on the side of waiting.

void adopt_thread(pid_t id) noexcept try {
  const std::lock_guard lock(adopted().mutex);
  adopted().threads.insert(id);
} catch (const std::exception&) {
}

ThreadAdoption::ThreadAdoption()
    : before_(list_threads()), can_adopt_(are_all_threads_blocked(1)) {}

void ThreadAdoption::finish() const noexcept try {
  if (!can_adopt_) return;
  for (const pid_t id : list_threads()) {
    if (std::ranges::count(before_, id) == 0) adopt_thread(id);
  }
} catch (const std::exception&) {
}

bool are_all_threads_blocked(std::size_t waiting) noexcept try {
  return call_system([waiting] {
    const std::vector<pid_t> threads = list_program_threads();
    std::size_t not_joining = 0;
    for (const pid_t id : threads) {
      if (!is_joining(id, threads) && ++not_joining > waiting) return false;
    }
    // A thread may have started another just before it joined.
    return not_joining == waiting && list_program_threads() == threads;
  });
} catch (const std::exception&) {
  return false;
}

}  // namespace oriel::base
