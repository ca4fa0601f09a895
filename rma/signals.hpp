// The empty messages by which a window's ranks keep in step.
#pragma once

#include "collective/group.hpp"

namespace oriel::rma {

/// They travel among the collectives of the window's own group, under tags that those do not use.
class Signals {
 public:
  enum class Kind : Tag {
    posted = 1,
    completed,
    alarm,  ///< The sender has dropped out of step, so nobody should wait for it.
  };

  explicit Signals(collective::Group& group)
      : group_(group), alarm_(expect(any_source, Kind::alarm)) {}
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals() { forget(alarm_); }

  [[nodiscard]] collective::Group& group() const noexcept { return group_; }

  /// Never waits.
  void send(Rank to, Kind kind) {
    if (group_.collectives().send_now(to, static_cast<Tag>(kind), {})) return;
    match::Send& send = group_.collectives().send(to, static_cast<Tag>(kind), {}, false);
    if (send.done) {
      match::Store::release(send);
    } else {
      send.orphaned = true;
    }
  }
  /// The caller must `forget` it, done or not.
  match::Request& expect(Rank from, Kind kind) {
    return group_.collectives().receive(from, static_cast<Tag>(kind), MutableBytes());
  }
  static void forget(match::Request& expected) { match::Store::give_up(expected); }

  /// `would_block` for as long as the signal may still come.
  [[nodiscard]] Errc outcome_of(const match::Request& expected) const noexcept {
    if (expected.done && expected.error == success) return success;
    if (is_broken()) return Errc::group_broken;
    return expected.done ? expected.error : Errc::would_block;
  }

  [[nodiscard]] bool is_broken() const noexcept { return has_raised_ || alarm_.done; }
  /// Abandons any collective, and tells every rank, unless some rank has done that.
  void raise_alarm() {
    group_.abandon();
    const collective::Place place = group_.place();
    for (Rank rank = 0; rank < place.size && !is_broken(); ++rank) {
      if (rank != place.rank) send(rank, Kind::alarm);
    }
    has_raised_ = true;
  }

 private:
  collective::Group& group_;
  match::Request& alarm_;
  bool has_raised_ = false;
};

}  // namespace oriel::rma
