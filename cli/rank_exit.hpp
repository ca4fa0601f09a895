// How a rank ended, and which of several failures is to blame for the others.
#pragma once

#include <span>

#include "cli/failure.hpp"

namespace oriel::cli {

struct RankExit {
  int rank;
  int wait_status;

  [[nodiscard]] bool failed() const noexcept { return wait_status != 0; }
  /// By any signal but that of `abort`.
  [[nodiscard]] bool was_killed() const noexcept;
  [[nodiscard]] Failure as_failure() const;
};

/// Picks from failures that came together, given earliest first. A killed rank's peers can notice
/// and exit before the kernel has finished with the rank itself, so a kill outranks what a program
/// does on an error: returning a status, or aborting on an uncaught exception.
RankExit first_cause(std::span<const RankExit> failures);

}  // namespace oriel::cli
