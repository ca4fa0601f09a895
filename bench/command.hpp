// `oriel bench`: measures a job of two ranks through the public API.
#pragma once

#include <string>

#include "bench/settings.hpp"

namespace oriel::bench {

struct Command {
  enum class Interface { cpp, c, service };

  Settings settings;
  Interface interface = Interface::cpp;
  std::string address;  ///< Where a service listens. Empty means a socket on this host.
  bool plain = false;   ///< Prints `name value` lines for scripts. Overrides `brief`.
  bool brief = false;   ///< Prints only the main latencies and rates.
};

/// Joins the job, measures, and returns the process's exit status. Rank 0 prints. Throws `Error`.
int run(const Command& command);

}  // namespace oriel::bench
