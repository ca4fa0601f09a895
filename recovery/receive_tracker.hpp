// A rank's unfinished receives, and which messages it has had.
#pragma once

#include <vector>

#include "recovery/determinant_log.hpp"
#include "recovery/logged_request.hpp"
#include "recovery/matcher_set.hpp"

namespace oriel::recovery {

/// Ranks are the job's.
class ReceiveTracker {
 public:
  /// From one peer.
  struct Received {
    NumberSet in_prologue;  ///< Every life needs these again.
    NumberSet later;
    bool has_news = false;  ///< Since the peer last heard of a checkpoint.
  };

  ReceiveTracker(int ranks, DeterminantLog& journal, MatcherSet& post)
      : from(ranks), determinants_(journal), matchers_(post) {}

  /// All is set but its id.
  void start(LoggedRequest& operation);
  /// Parts an unfinished one from its buffer and from matching.
  static void withdraw(LoggedRequest& operation);
  /// A peer that has left would leave again after a restart, having sent the same. One that is lost
  /// since then may still owe a message that it had begun.
  [[nodiscard]] bool awaits_meeting(Errc error, Rank peer) const {
    return collective::is_loss(error) && !is_final_ && !matchers_.is_leaving(peer);
  }

  /// Before a meeting, and after it.
  void suspend() noexcept;
  void resume();
  /// There will be no other meeting, so a lost peer is an error from now on.
  void make_final();
  void fail(Errc cause);

  std::vector<Received> from;
  std::uint64_t count = 0;
  bool is_in_prologue = true;

  // What matching's callbacks leave to be done. They stir the post.
  std::vector<std::pair<Rank, Number>> receipts_due;
  std::optional<Error> failure;

 private:
  friend struct LoggedRequest;

  void submit(LoggedRequest& operation);
  void on_matched(LoggedRequest& operation) noexcept;
  void on_done(LoggedRequest& operation) noexcept;

  DeterminantLog& determinants_;
  MatcherSet& matchers_;
  base::List<LoggedRequest, &LoggedRequest::hook> unfinished_;  // in the order of their posting
  bool is_final_ = false;
};

}  // namespace oriel::recovery
