// The job that `mpirun`, `mpiexec` or `srun` has started, and its ranks' meetings through it.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "dataplane/bootstrap/launcher_client.hpp"
#include "transport/wire_format.hpp"

namespace oriel::dataplane {

/// What rank 0 makes up for a job that was given neither.
struct JobSecrets {
  std::string key;
  std::string socket_prefix;  ///< An `@NAME`, which serves in place of a directory.

  /// A gather needs one size on all ranks, and this one comes before the versions are compared. So
  /// it must never change.
  using Seed = std::array<transport::Nonce, 3>;

  static Seed random_seed() noexcept;
  /// A line for `parse`.
  static std::string spell(const Seed& seed);
  static JobSecrets parse(std::string_view line);
};

/// Any thread may call it. Calls that wait throw `peer_unreachable` at the deadline, and
/// `bad_option` if the launcher cannot be used.
class LaunchedJob {
 public:
  /// Throws `bad_option`.
  explicit LaunchedJob(LauncherClient& client);

  [[nodiscard]] Rank rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] const std::optional<std::string>& directory() const noexcept { return directory_; }

  /// Comes first for each node, and does not wait.
  void begin_joining();
  /// The first call waits for all ranks.
  const JobSecrets& join(Time deadline);

  /// Counts from 1. All ranks hold the same meetings, in the same order. Waits for the last one to
  /// end, since launchers confuse two at once.
  std::uint64_t next_meeting(Time deadline);
  /// Gives the others this rank's line, unless it has given one for that meeting. It waits for
  /// theirs, but leaves any failure to `hear`.
  void tell(std::uint64_t meeting, const std::string& line, Time deadline);
  /// Every rank's line, after `tell`.
  std::vector<std::string> hear(std::uint64_t meeting, Time deadline);

 private:
  std::string line_of(std::uint64_t meeting, Rank rank);

  LauncherClient& client_;
  Rank rank_;
  int size_;
  std::optional<std::string> directory_;
  std::recursive_mutex mutex_;
  std::optional<JobSecrets> secrets_;
  std::uint64_t meetings_ = 0;
  std::optional<std::uint64_t> told_;
};

}  // namespace oriel::dataplane
