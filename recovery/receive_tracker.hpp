// A rank's unfinished receives, and the sequence numbers of the messages that it has received.
#pragma once

#include <vector>

#include "recovery/determinant_log.hpp"
#include "recovery/logged_request.hpp"
#include "recovery/matcher_set.hpp"

namespace oriel::recovery {

/// Rank arguments are the job's ranks.
class ReceiveTracker {
 public:
  /// From one peer.
  struct Received {
    NumberSet in_prologue;  ///< Every incarnation needs these again.
    NumberSet later;
    bool has_unreported = false;  ///< Whether the peer has yet to be told of some.
  };

  ReceiveTracker(int ranks, DeterminantLog& determinants, MatcherSet& matchers)
      : from(ranks), determinants_(determinants), matchers_(matchers) {}

  /// Gives `request` its id, and posts it.
  void start(LoggedRequest& request);
  /// Takes an unfinished receive out of matching. Its buffer is not touched again.
  static void withdraw(LoggedRequest& request);
  /// Whether a receive that matching has failed should wait for its peer to restart. A peer that
  /// has left would only send the same and leave again, but one that was lost after leaving may
  /// still owe a message that it had begun.
  [[nodiscard]] bool awaits_rejoin(Errc error, Rank peer) const {
    return collective::is_loss(error) && !is_final_ && !matchers_.is_leaving(peer);
  }

  /// Before the ranks rejoin, and afterwards.
  void suspend() noexcept;
  void resume();
  /// No rank can restart any more, so a lost peer is an error from now on.
  void make_final();
  void fail(Errc cause);

  std::vector<Received> from;
  std::uint64_t count = 0;
  bool is_in_prologue = true;

  // Work that callbacks from matching defer to `Incarnation::run_deferred`.
  std::vector<std::pair<Rank, Number>> acks_due;
  std::optional<Error> failure;

 private:
  friend struct LoggedRequest;

  void submit(LoggedRequest& request);
  void on_matched(LoggedRequest& request) noexcept;
  void note_received(Rank peer, SequenceLabel sequence) noexcept;
  void on_done(LoggedRequest& request) noexcept;

  DeterminantLog& determinants_;
  MatcherSet& matchers_;
  base::List<LoggedRequest, &LoggedRequest::hook> unfinished_;  // in the order of their posting
  bool is_final_ = false;
};

}  // namespace oriel::recovery
