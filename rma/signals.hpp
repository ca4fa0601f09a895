// The messages by which a window's ranks keep in step.
#pragma once

#include <algorithm>
#include <limits>

#include "collective/group.hpp"

namespace oriel::rma {

/// They travel among the collectives of the window's own group, under tags that those do not use.
class Signals {
 public:
  enum class Kind : Tag {
    posted = 1,
    completed,
    alarm,  ///< The sender has dropped out of step. Holds how many collectives it had finished.
  };

  explicit Signals(collective::Group& group) : group_(group) { listen(); }
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals() { forget(*alarm_); }

  [[nodiscard]] collective::Group& group() const noexcept { return group_; }

  /// Never waits.
  void send(Rank to, Kind kind, Bytes body = {}) {
    match::Matcher& matcher = group_.collectives();
    if (matcher.send_now(to, static_cast<Tag>(kind), body)) return;
    matcher.give_up(matcher.send(to, static_cast<Tag>(kind), body, false));
  }
  /// The caller must `forget` it, done or not.
  match::Request& expect(Rank from, Kind kind, MutableBytes body = {}) {
    return group_.collectives().receive(from, static_cast<Tag>(kind), body);
  }
  static void forget(match::Request& expected) { match::Store::give_up(expected); }

  /// `would_block` for as long as the signal may still come.
  [[nodiscard]] Errc outcome_of(const match::Request& expected) const noexcept {
    if (expected.done && expected.error == success) return success;
    if (is_broken()) return Errc::group_broken;
    return expected.done ? expected.error : Errc::would_block;
  }

  [[nodiscard]] bool is_broken() const noexcept { return finishable_ != unlimited || alarm_->done; }
  /// Whether the running collective will never finish. One that the alarm's sender had finished
  /// still does, since every rank has entered it.
  [[nodiscard]] bool is_collective_broken() {
    for (; alarm_->done; listen()) {
      finishable_ = std::min(finishable_, heard_.value());
      forget(*alarm_);
    }
    return finished_ >= finishable_;
  }
  void count_collective() noexcept { ++finished_; }

  /// Abandons any collective, and tells every rank, unless some rank has told them as much.
  void raise_alarm() {
    group_.abandon();
    if (is_collective_broken()) return;
    finishable_ = finished_;
    const transport::Le64 finished = finished_;
    const collective::Place place = group_.place();
    for (Rank rank = 0; rank < place.size; ++rank) {
      if (rank != place.rank) send(rank, Kind::alarm, std::as_bytes(std::span(&finished, 1)));
    }
  }

 private:
  static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

  void listen() {
    heard_ = 0;
    alarm_ = &expect(any_source, Kind::alarm, std::as_writable_bytes(std::span(&heard_, 1)));
  }

  collective::Group& group_;
  match::Request* alarm_ = nullptr;
  transport::Le64 heard_;
  std::uint64_t finished_ = 0;
  std::uint64_t finishable_ = unlimited;
};

}  // namespace oriel::rma
