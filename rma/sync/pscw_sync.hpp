// Post, start, complete and wait: the signals between a window's origins and targets.
#pragma once

#include <array>
#include <oriel/detail/mapped.hpp>
#include <span>
#include <vector>

#include "collective/group.hpp"

namespace oriel::rma {

/// How a synchronization call went, and the rank that an error should name, if any.
struct Failure {
  Errc cause = success;
  Rank rank = detail::every_rank;
};

/// A target sends *posted* to each origin, which touches it only afterwards. An origin sends
/// *completed* to each target, behind its operations. These are empty messages among the
/// collectives of the window's own group, under tags that collectives do not use.
///
/// A rank that gives up an epoch revokes the group: a signal that was meant for that epoch could
/// otherwise open the next.
class PscwSync {
 public:
  /// Which of this rank's two epochs: from start to complete, or from post to wait.
  enum Role { access, exposure };

  explicit PscwSync(collective::Group& group) noexcept : group_(group) {}

  [[nodiscard]] collective::Group& group() const noexcept { return group_; }
  /// Why the group has been revoked, or `success`.
  [[nodiscard]] Failure revocation() const {
    return blame(group_.revocation().cause(), detail::every_rank);
  }
  [[nodiscard]] bool is_open(Role role) const noexcept { return epochs_[role].is_open; }

  /// Start, or post. The ranks are sorted and distinct. Under `no_check` nobody sends *posted*.
  void begin(Role role, std::span<const Rank> ranks, bool no_check);
  /// Gives `success` once `target` has posted, and `no_epoch` if start did not name it.
  [[nodiscard]] Errc may_access(Rank target) const;
  /// The receive for `target`'s post while `may_access` would block, and otherwise null.
  [[nodiscard]] const base::Completion* awaited_post(Rank target) const;
  /// Whether every partner has signalled. With `would_block`, `awaited` is the next signal due.
  Failure poll(Role role, const base::Completion*& awaited);
  /// Sends *completed* without waiting for its answer, to a target whose operations it cannot
  /// overtake.
  void complete_early(Rank target);
  /// Complete, once every target has answered, or wait, once `poll` has succeeded. A `failure`
  /// revokes the group.
  void end(Role role, Failure failure);

 private:
  enum Signal : Tag { posted = 1, completed };
  static_assert(completed < collective::revocation_tag);

  /// A rank on the other side, and the receive for its signal, if one is due.
  struct Partner {
    Rank rank = 0;
    base::Completion* signal = nullptr;
    bool was_sent_completed = false;
  };
  struct Partners {
    std::vector<Partner> by_rank;  // keeps its memory from one epoch to the next
    std::size_t heard = 0;         // these first ones have all signalled
    bool is_open = false;
  };

  [[nodiscard]] const Partner* find_target(Rank target) const;
  void send_completed(Partner& target);
  [[nodiscard]] Errc outcome_of(const Partner& partner) const;
  [[nodiscard]] Failure blame(Errc cause, Rank rank) const;

  collective::Group& group_;
  std::array<Partners, 2> epochs_;
};

}  // namespace oriel::rma
