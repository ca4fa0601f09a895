// Publishes reports through DPDK's telemetry, as the command `/oriel/rows`.
#pragma once

#include <unistd.h>

#include <boost/core/noncopyable.hpp>
#include <functional>
#include <string>

#include "base/list.hpp"
#include "telemetry/report.hpp"

namespace oriel::telemetry {

/// Starts telemetry once in this process, unless the program's own EAL already runs it. The socket
/// is made in `directory`. If that is empty, the socket is unlinked at once, so that a killed
/// process leaves nothing behind, and readers reach it through /proc/PID/fd. Throws `bad_option` if
/// the directory cannot hold it.
void start_telemetry(const std::string& directory);

/// While it exists, telemetry's threads call `describe` for each snapshot.
class Publication : boost::noncopyable {
 public:
  using Describe = std::function<void(const Report&)>;
  explicit Publication(Describe describer);
  ~Publication();

  const pid_t process = ::getpid();  ///< A forked child must not describe its parent's nodes.
  const Describe describe;
  base::ListHook hook;
};

}  // namespace oriel::telemetry
