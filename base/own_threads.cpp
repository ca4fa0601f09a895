#include "base/own_threads.hpp"

#include <algorithm>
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

// It forgets the threads that have ended, whose numbers the program's may take.
bool has_one_unadopted() {
  const std::lock_guard lock(adopted().mutex);
  const std::vector<pid_t> threads = list_threads();
  if (threads.empty()) return false;
  std::erase_if(adopted().threads, [&](pid_t id) { return std::ranges::count(threads, id) == 0; });
  return threads.size() == adopted().threads.size() + 1;
}

}  // namespace

// With a full heap a thread passes for the program's, which errs on the side of waiting.

void adopt_thread(pid_t id) noexcept try {
  const std::lock_guard lock(adopted().mutex);
  adopted().threads.insert(id);
} catch (const std::exception&) {
}

ThreadAdoption::ThreadAdoption() : before_(list_threads()), is_alone_(has_one_unadopted()) {}

void ThreadAdoption::finish() const noexcept try {
  if (!is_alone_) return;
  for (const pid_t id : list_threads()) {
    if (std::ranges::count(before_, id) == 0) adopt_thread(id);
  }
} catch (const std::exception&) {
}

bool is_program_single_threaded() noexcept try {
  return call_system(has_one_unadopted);
} catch (const std::exception&) {
  return false;
}

}  // namespace oriel::base
