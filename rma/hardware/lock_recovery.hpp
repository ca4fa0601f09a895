// Takes back the locks that a lost peer had on the hardware path.
#pragma once

#include <set>
#include <vector>

#include "rma/hardware/hardware_epoch.hpp"
#include "rma/target/target_side.hpp"
#include "transport/peers.hpp"

namespace oriel::rma {

/// A lock's words count its readers and waiters without naming them, which is what lets one atomic
/// take it. So a target that loses a peer asks the survivors instead:
///
///   target   query      the origin pauses all its epochs at this target
///   origin   hold...    each lock that it holds, once none of its atomics is in flight
///   origin   done
///   target   reset...   once all are done: the parts whose words now count only the holders
///   target   resume     whoever was waiting for those locks requests them again
class LockRecovery {
 public:
  LockRecovery(transport::Peers& peers, const TargetSide& target_side,
               HardwarePool& hardware) noexcept
      : peers_(peers), target_side_(target_side), hardware_(hardware) {}

  void on_lost(Rank peer);
  /// False means that the records broke the protocol.
  bool on_run(Rank from, Bytes records);

  [[nodiscard]] bool owes_answers() const noexcept { return !queried_by_.empty(); }
  void answer();

 private:
  enum class Record : std::uint8_t { query, hold, done, reset, resume };

  bool on_record(Rank from, Record kind, Bytes body);
  [[nodiscard]] std::vector<RemoteLock*> locks_at(Rank target) const;
  void query(Rank origin);
  void advance();
  template <class... Body>
  void post(Rank to, Record kind, const Body&... body) {
    transport::Channel(peers_.connect(to), transport::Service::lock_recovery, 0)
        .post(kind, 0, body...);
  }

  transport::Peers& peers_;
  const TargetSide& target_side_;
  HardwarePool& hardware_;

  std::set<Rank> queried_by_;  // the targets that still await this rank's answer

  // Of the recovery that this rank runs as a target.
  Holds holds_;
  std::set<Rank> awaited_;
};

}  // namespace oriel::rma
