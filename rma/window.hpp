// What one rank knows of a whole window: each rank's *part*, or share of it, and the path there.
#pragma once

#include <cstdint>
#include <vector>

#include "rma/hardware/hardware_epoch.hpp"
#include "rma/lock/reader_backoff.hpp"
#include "rma/target/target_region.hpp"

namespace oriel::rma {

struct Part {
  Rank peer = 0;  ///< Its owner's rank in the job.
  std::uint64_t key = 0;
  std::uint64_t bytes = 0;  ///< The maximum, in a dynamic window.
  std::uint32_t unit = 1;
  TargetRegion* mapped = nullptr;  ///< Null on the other paths.
  /// Whether a program that spins on it must also poll: others need this engine meanwhile.
  bool needs_polling = false;
};

struct Window {
  std::vector<Part> parts;  ///< By rank in the window's group.
  WindowConfig config{};
  /// By rank too, and empty unless the window is on the hardware path. That is all parts' path or
  /// none's, since the device's atomics do not mix with a CPU's.
  std::vector<RemotePart> remote{};
  mutable ReaderBackoff backoff{};  ///< Kept by the window's epochs.
};

}  // namespace oriel::rma
