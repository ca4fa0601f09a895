#include "api/own_threads.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "pools/call_system.hpp"
#include "pools/directory.hpp"

namespace oriel::detail {
namespace {

// Empty if they cannot be listed.
std::vector<pid_t> list_threads() {
  std::vector<pid_t> threads;
  const std::error_code failure = pools::for_each_entry(
      "/proc/self/task",
      [&](std::string_view id) { threads.push_back(std::stoi(std::string(id))); });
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
bool has_one_unadopted(const std::vector<pid_t>& threads) {
  const std::lock_guard lock(adopted().mutex);
  std::erase_if(adopted().threads, [&](pid_t id) { return std::ranges::count(threads, id) == 0; });
  return threads.size() == adopted().threads.size() + 1;
}

}  // namespace

ThreadAdoption::ThreadAdoption() : before_(list_threads()), is_alone_(has_one_unadopted(before_)) {}

void ThreadAdoption::finish() const noexcept try {
  if (!is_alone_) return;
  const std::vector<pid_t> after = list_threads();
  const std::lock_guard lock(adopted().mutex);
  for (const pid_t id : after) {
    if (std::ranges::count(before_, id) == 0) adopted().threads.insert(id);
  }
} catch (const std::exception&) {
  // With a full heap they pass for the program's, which errs on the side of waiting.
}

bool is_program_single_threaded() noexcept try {
  return pools::call_system([] { return has_one_unadopted(list_threads()); });
} catch (const std::exception&) {
  return false;
}

}  // namespace oriel::detail
