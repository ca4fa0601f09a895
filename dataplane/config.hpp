// A node's options, completed from the environment and checked.
#pragma once

#include <cstddef>
#include <oriel/node.hpp>
#include <string>
#include <vector>

#include "drivers/fault_injector.hpp"

namespace oriel::dataplane {

struct Config {
  std::string wire;
  bool standby = true;
  std::vector<int> cores;  ///< For pinned engines. None in the caller seat.
  drivers::Faults faults;
  Rank rank = 0;
  int size = 1;
  std::string key;
  std::string job_directory;
  Duration join_timeout{};
  std::size_t unexpected_limit = 0;
  std::size_t pool_frames = 0;
  WindowOptions window;  ///< Every field is set.

  /// Throws `bad_option`.
  static Config from(const Options& options);
};

}  // namespace oriel::dataplane
