// The job that `mpirun`, `mpiexec` or `srun` has started, and its key-value exchange.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <oriel/types.hpp>
#include <string>
#include <vector>

#include "transport/wire_format.hpp"

namespace oriel::dataplane {

/// What rank 0 generates for a job that was given no key or no directory.
struct JobSecrets {
  std::string key;
  std::string socket_prefix;  ///< An `@NAME`, which serves in place of a directory.

  /// Its size must never change: it is gathered before the ranks have compared their versions.
  using Seed = std::array<transport::Nonce, 3>;

  static Seed random_seed() noexcept;
  /// A line for `parse`.
  static std::string format(const Seed& seed);
  static JobSecrets parse(std::string_view line);
  static JobSecrets random() { return parse(format(random_seed())); }
};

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
  /// Numbers the next exchange, from 1. All ranks take part in the same ones, in the same order.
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

  std::optional<JobSecrets> secrets_;
  std::uint64_t generations_ = 0;
  std::optional<std::uint64_t> last_published_;
};

}  // namespace oriel::dataplane
