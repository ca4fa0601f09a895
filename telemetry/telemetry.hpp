// Publishes reports through DPDK's telemetry, as the command `/oriel/rows`.
#pragma once

#include <sys/types.h>

#include <functional>
#include <list>
#include <string>

#include "telemetry/report.hpp"

namespace oriel::telemetry {

/// Starts telemetry in this process, once, unless the program's own EAL runs it. The socket stays
/// in `directory`. With none, it has no name: it leaves nothing behind a killed process, and is
/// reached through /proc/PID/fd. Throws `bad_option` if the directory will not do.
void start_telemetry(const std::string& directory);

/// Has `describe` called, in telemetry's threads, for as long as it lasts.
class Publication {
 public:
  using Describe = std::function<void(const Report&)>;
  struct Source {
    pid_t process;  ///< A forked child must not describe its parent's nodes.
    Describe describe;
  };

  explicit Publication(Describe describe);
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;
  ~Publication();

 private:
  std::list<Source>::iterator entry_;
};

}  // namespace oriel::telemetry
