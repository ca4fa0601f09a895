// Works out which of a job's failures caused the others.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cli/run/job_directory.hpp"
#include "cli/run/rank_processes.hpp"
#include "dataplane/bootstrap/exit_record.hpp"

namespace oriel::cli {

/// Failures this close together may have been seen out of order.
inline constexpr std::chrono::milliseconds settling_time(100);

/// Uses the ranks' exit statuses and their exit records (`dataplane/bootstrap/exit_record.hpp`). A
/// failure is *secondary* if the rank had been given a peer error before it began to leave.
class RootCause {
 public:
  explicit RootCause(const JobDirectory& directory) : exit_records_(directory.exit_records()) {}

  /// Call it in the order in which the failures were seen.
  void add(const RankExit& failure);
  [[nodiscard]] bool has_failures() const noexcept { return !failures_.empty(); }

  /// While every failure is secondary, the rank at fault may be among those still `running`.
  /// Returns the time until which to wait for it to exit, which is in the past if there is no such
  /// rank.
  [[nodiscard]] Clock::time_point wait_until(std::span<const int> running) const;

  /// There must be a failure.
  [[nodiscard]] RankExit first_cause() const;

 private:
  struct Record {
    dataplane::ExitReason reason;
    Clock::time_point time;
  };
  struct Failed {
    RankExit exit;
    std::optional<Clock::time_point> lost_peer;  ///< Set if the failure is secondary.
  };

  [[nodiscard]] std::optional<Record> record_of(int rank) const;
  /// The first failure that is not secondary, or else the one whose peer error is oldest.
  [[nodiscard]] const Failed& earliest() const;

  std::filesystem::path exit_records_;
  std::vector<Failed> failures_;
};

}  // namespace oriel::cli
