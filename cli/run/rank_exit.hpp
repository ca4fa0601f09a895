// How a rank ended.
#pragma once

#include "cli/failure.hpp"
#include "cli/run/signals.hpp"

namespace oriel::cli {

struct RankExit {
  int rank;
  int wait_status;
  /// When the supervisor learnt of it.
  Clock::time_point time;

  [[nodiscard]] bool failed() const noexcept { return wait_status != 0; }
  /// By any signal but that of `abort`.
  [[nodiscard]] bool was_killed() const noexcept;
  [[nodiscard]] Failure as_failure() const;
};

}  // namespace oriel::cli
