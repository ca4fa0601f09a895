// The messages by which a window's ranks keep in step.
#pragma once

#include "collective/group.hpp"

namespace oriel::rma {

/// They travel among the collectives of the window's own group, under tags that those do not use.
class PscwSync {
 public:
  enum class Kind : Tag { posted = 1, completed };
  static_assert(static_cast<Tag>(Kind::completed) < collective::revocation_tag);

  explicit PscwSync(collective::Group& group) noexcept : group_(group) {}

  [[nodiscard]] collective::Group& group() const noexcept { return group_; }
  /// Why the ranks are out of step, or `success`.
  [[nodiscard]] Errc breakage() const { return group_.revocation().cause(); }
  /// Whom a call that needed `rank` should name for `cause`.
  [[nodiscard]] Rank blame(Errc cause, Rank rank) const {
    return collective::is_loss(cause) && breakage() == cause ? group_.revocation().failed_rank()
                                                             : rank;
  }

  /// Never waits.
  void send(Rank to, Kind kind) {
    group_.collectives().send_detached(to, static_cast<Tag>(kind), {});
  }
  /// The caller must `forget` it, done or not.
  base::Completion& expect(Rank from, Kind kind) {
    return group_.collectives().receive(from, static_cast<Tag>(kind), {});
  }
  static void forget(base::Completion& expected) { expected.give_up(); }

  /// `would_block` for as long as the signal may still come.
  [[nodiscard]] Errc outcome_of(const base::Completion& expected) const {
    if (expected.done && expected.error == success) return success;
    if (const Errc cause = breakage(); cause != success) return cause;
    return expected.done ? expected.error : Errc::would_block;
  }

 private:
  collective::Group& group_;
};

}  // namespace oriel::rma
