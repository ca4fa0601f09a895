// The job that `mpirun`, `mpiexec` or `srun` has started, and its key-value exchange.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <oriel/types.hpp>
#include <span>
#include <string>
#include <vector>

#include "base/basics.hpp"
#include "transport/auth/group_key.hpp"

namespace oriel::dataplane {

/// What the ranks agree on for a job that was given no key or no directory.
struct JobSecrets {
  /// What a rank publishes in each round. Its size must never change: it is gathered before the
  /// ranks have compared their versions.
  struct Record {
    std::array<char, 16> format{"oriel key 1"};
    transport::GroupKeyAgreement::Value value{};
  };
  using RecordOf = std::function<Record(Rank)>;
  /// Publishes this rank's record of a round, and waits for all ranks'.
  using Round = std::function<RecordOf(std::uint64_t number, const Record& mine)>;
  static constexpr std::uint64_t rounds = 2;

  /// The key itself is never published, since a launcher's own traffic is not encrypted. Throws
  /// `protocol_violation`, and what `round` does.
  static JobSecrets agree(transport::GroupKeyAgreement& agreement, const Round& round);

  std::string key;
  std::string socket_prefix;  ///< An `@NAME`, which serves in place of a directory.
};

/// The `@NAME` that 16 random bytes give.
std::string socket_prefix_from(std::span<const std::uint8_t, 16> random);

/// The part that PMI and PMIx share; a subclass speaks each. Any thread may call it. Calls that
/// wait throw `peer_unreachable` at the deadline, and `bad_option` if the launcher cannot be used.
class LaunchedJob {
 public:
  /// The job of the launcher that the environment names, which lasts as long as the process. Null
  /// if there is none. Throws `bad_option` for a job of several processes that cannot be joined.
  static LaunchedJob* find();

  virtual ~LaunchedJob() = default;

  /// Says that this process is about to make a node, without waiting. Throws if it may not.
  virtual void begin_joining() {}
  /// The first call waits for all ranks.
  const JobSecrets& join(Time deadline);
  /// Numbers the next exchange. All ranks take part in the same ones, in the same order.
  /// Waits for the previous one to end, since launchers confuse two barriers at once.
  std::uint64_t next_generation(Time deadline);
  /// Publishes this rank's line, unless it has one in that generation, and waits for the other
  /// ranks. Any failure is left for `collect` to throw.
  void publish(std::uint64_t generation, const std::string& line, Time deadline);
  /// Every rank's line, after `publish`.
  std::vector<std::string> collect(std::uint64_t generation, Time deadline);

  // Set by the subclass's constructor.
  Rank rank = 0;
  int size = 0;                          ///< 0 if the launcher gives none.
  std::optional<std::string> directory;  ///< The launcher's own for this job, on this host.

 protected:
  // These run under `mutex_`.
  /// Stores the line and waits in a barrier. Any failure is left for `await_barrier` to throw.
  virtual void put_and_fence(std::uint64_t generation, const std::string& line, Time deadline) = 0;
  /// Waits for the end of the last barrier entered.
  virtual void await_barrier(Time deadline) = 0;
  /// What `source` stored before that barrier.
  virtual std::optional<std::string> get(std::uint64_t generation, Rank source) = 0;

  std::recursive_mutex mutex_;

 private:
  std::string line_of(std::uint64_t generation, Rank source);

  std::optional<transport::GroupKeyAgreement> agreement_;  // kept, in case `join` times out
  std::optional<JobSecrets> secrets_;
  std::uint64_t next_generation_ = JobSecrets::rounds;
  std::uint64_t first_unpublished_ = 0;
};

}  // namespace oriel::dataplane
