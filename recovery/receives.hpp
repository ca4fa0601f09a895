// A rank's unfinished receives, and which messages it has had.
#pragma once

#include <vector>

#include "recovery/journal.hpp"
#include "recovery/operation.hpp"
#include "recovery/post.hpp"

namespace oriel::recovery {

/// Ranks are the job's.
class Receives {
 public:
  /// From one peer.
  struct Received {
    NumberSet in_prologue;  ///< Every life needs these again.
    NumberSet later;
    bool has_news = false;  ///< Since the peer last heard of a checkpoint.
  };

  Receives(int ranks, Journal& journal, Post& post) : from(ranks), journal_(journal), post_(post) {}

  /// All is set but its id.
  void start(Operation& operation);
  /// Parts an unfinished one from its buffer and from matching.
  static void withdraw(Operation& operation);
  /// A peer that has left would leave again after a restart, having sent the same. One that is lost
  /// since then may still owe a message that it had begun.
  [[nodiscard]] bool awaits_meeting(Errc error, Rank peer) const {
    return collective::is_loss(error) && !is_final_ && !post_.is_leaving(peer);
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
  friend struct Operation;

  void submit(Operation& operation);
  void on_matched(Operation& operation) noexcept;
  void on_done(Operation& operation) noexcept;

  Journal& journal_;
  Post& post_;
  pools::List<Operation, &Operation::hook> unfinished_;  // in the order of their posting
  bool is_final_ = false;
};

}  // namespace oriel::recovery
