// Keeps the failures of collectives whose requests were destroyed unread, until the node leaves.
#pragma once

#include <map>
#include <optional>

#include "collective/collective_runner.hpp"
#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/reported_failures.hpp"

namespace oriel::dataplane {

/// One failure breaks a group for good, so each group has at most one entry, which goes if the
/// program learns of the failure after all. An entry may outlast its group. Needs the engine.
class UncollectedCollectives {
 public:
  struct Failure {
    Error error;
    Rank lost_rank;  ///< The job's rank whose loss was the cause, or `any_source`.
  };

  /// The collective that failed first says most, and replaces any that was queued behind it.
  void add(const collective::Operation& operation, Failure failure) {
    collective::CollectiveRunner& runner = operation.runner();
    if (runner.is_failure_known || (runner.failure_id != 0 && !operation.has_failed_first)) return;
    if (runner.failure_id == 0) runner.failure_id = ++last_id_;
    failures_.insert_or_assign(runner.failure_id, std::move(failure));
  }
  /// A call is telling the program that a collective of this group has failed or timed out.
  void note_known(collective::CollectiveRunner& runner) noexcept {
    runner.is_failure_known = true;
    failures_.erase(runner.failure_id);
  }

  /// The earliest that would be news. A lost rank is none if any call has reported it, but to know
  /// that one group is broken says nothing of another.
  [[nodiscard]] std::optional<Error> first_unknown(const ReportedFailures& reported,
                                                   const transport::Peers& peers) const {
    for (const auto& [id, failure] : failures_) {
      const Errc cause = cause_of(failure.error);
      const bool is_of_one_group = cause == Errc::group_broken || cause == Errc::invalid_argument;
      const bool is_known = failure.lost_rank != any_source
                                ? reported.covers_loss_of(failure.lost_rank)
                                : !is_of_one_group && reported.covers(cause, peers);
      if (!is_known) return failure.error;
    }
    return std::nullopt;
  }

 private:
  std::map<std::uint64_t, Failure> failures_;  // by `CollectiveRunner::failure_id`
  std::uint64_t last_id_ = 0;
};

}  // namespace oriel::dataplane
