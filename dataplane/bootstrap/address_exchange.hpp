// Tells the ranks of a job each other's addresses: through a launcher, a callback or a directory.
#pragma once

#include <cstdint>
#include <oriel/types.hpp>
#include <string>
#include <vector>

#include "dataplane/bootstrap/config.hpp"

namespace oriel::dataplane {

/// Ranks may join any number of times, in one process or in several. Each time is a meeting. In a
/// directory it has files of its own, named `MEETING.RANK`.
class AddressExchange {
 public:
  /// A server or a client meets nobody here.
  explicit AddressExchange(const Config& config);

  /// Counts from 1.
  [[nodiscard]] std::uint64_t meeting() const noexcept { return meeting_; }
  /// The absolute path or `@NAME` with which this meeting's files start.
  [[nodiscard]] std::string meeting_place() const;

  /// Leaves this rank's address, and waits for all. Throws `bad_option`, `peer_unreachable`,
  /// another rank's excuse, or `protocol_violation` if a rank has another `wire_version`.
  [[nodiscard]] std::vector<std::string> exchange(const std::string& address, Time deadline) const;
  /// Tells the others why this rank will leave no address, unless it has left one.
  void excuse(const Error& error) const;

 private:
  [[nodiscard]] std::string file_of(Rank rank) const;
  [[nodiscard]] std::string await_file(Rank rank, Time deadline) const;

  std::string directory_;
  Rank rank_;
  int size_;
  LaunchedJob* launcher_;
  Duration join_timeout_;
  Gather gather_;
  mutable bool has_gathered_ = false;
  mutable bool has_heard_excuse_ = false;
  const RejoinState* rejoin_state_;
  std::uint64_t meeting_ = 1;
};

}  // namespace oriel::dataplane
