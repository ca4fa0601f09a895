// Tells the threads that Oriel and its libraries have started from the program's own.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <vector>

namespace oriel::base {

/// The threads that appear between its making and `finish` count as Oriel's, whichever library has
/// started them. If the program has other running threads, which may have started some, none
/// counts.
class ThreadAdoption {
 public:
  ThreadAdoption();
  void finish() const noexcept;

 private:
  std::vector<pid_t> before_;
  bool can_adopt_;
};

/// Counts one thread as Oriel's, as `start_thread` does each of its own.
void adopt_thread(pid_t id) noexcept;

/// Whether all of the program's threads, but for `waiting` that the caller knows to be blocked, are
/// in a join of another with no timeout. It reads `/proc`, and gives false if it cannot tell.
bool are_all_threads_blocked(std::size_t waiting) noexcept;

}  // namespace oriel::base
