// Remembers the lasting failures that calls have reported to the program.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <oriel/error.hpp>

#include "transport/peers.hpp"

namespace oriel::dataplane {

/// A failure in a destructor ends the process. That must not happen to a program that has already
/// handled the same failure, such as a lost peer or mismatched collectives. Needs the engine.
class ReportedFailures {
 public:
  /// A call is giving the program `cause`. `failed_rank` is the job's rank that the error names,
  /// whose connection may not have ended here yet.
  void note(Errc cause, const transport::Peers& peers, Rank failed_rank = any_source) noexcept;

  /// Whether a failure of this cause would tell the program nothing new.
  [[nodiscard]] bool covers(Errc cause, const transport::Peers& peers) const;
  [[nodiscard]] bool covers_loss_of(Rank peer) const { return lost_peers_.contains(peer); }
  [[nodiscard]] bool is_out_of_step() const noexcept {
    return causes_.contains(Errc::group_broken);
  }

 private:
  boost::unordered_flat_set<Rank> lost_peers_;
  boost::unordered_flat_set<Errc> causes_;
};

}  // namespace oriel::dataplane
