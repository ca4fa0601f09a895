// Tells the threads that Oriel and its libraries have started from the program's own.
#pragma once

#include <sys/types.h>

#include <vector>

namespace oriel::base {

/// The threads that appear between its making and `finish` count as Oriel's, whichever library has
/// started them. If the program has other threads, which may have started some, none counts.
class ThreadAdoption {
 public:
  ThreadAdoption();
  void finish() const noexcept;

 private:
  std::vector<pid_t> before_;
  bool is_alone_;
};

/// Counts one thread as Oriel's, as `start_thread` does each of its own.
void adopt_thread(pid_t id) noexcept;

/// Whether the process surely has just one thread that is not Oriel's. It reads `/proc`.
bool is_program_single_threaded() noexcept;

}  // namespace oriel::base
