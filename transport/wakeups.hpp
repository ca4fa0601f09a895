// What must end the sleep of a thread that is responsible for an engine.
#pragma once

#include <poll.h>

#include <algorithm>
#include <vector>

#include "base/basics.hpp"

namespace oriel::transport {

/// To sleep: arm the engine, poll it once more, and if nothing moved, have it fill this in.
struct Wakeups {
  /// Ignores -1.
  void add_descriptor(int descriptor) {
    if (descriptor >= 0) descriptors.push_back({descriptor, POLLIN, 0});
  }
  void add_deadline(Time when) noexcept { deadline = std::min(deadline, when); }
  /// For a doorbell that has only just been armed: see `SocketDoorbell::arm`.
  void add_second_look(Time now) noexcept { add_deadline(now + std::chrono::microseconds(250)); }
  /// Keeps the memory.
  void clear() noexcept {
    descriptors.clear();
    deadline = Time::max();
    needs_polling = false;
  }

  std::vector<pollfd> descriptors;  ///< One becomes readable when a poll has work.
  Time deadline = Time::max();      ///< Of the first timer.
  bool needs_polling = false;       ///< There may be work that neither of those announces.
};

}  // namespace oriel::transport
