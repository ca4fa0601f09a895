// How the ranks of a job leave it together, as in `MPI_Finalize`.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <vector>

#include "match/message_store.hpp"
#include "transport/peers.hpp"

namespace oriel::collective {

/// A rank that is leaving goes on serving its windows until all are, so it waits in a barrier. That
/// is not one of the world's collectives: it pairs with no call of the program's, and works
/// although the world is broken. Its rounds are those of a dissemination barrier, and skip a rank
/// that is lost.
///
/// Meanwhile no rank must be left waiting for a message from this one. Telling all of them would
/// take a connection to each, but any rank that waits for this one has opened a connection to it.
/// So it tells every rank that it has a connection with, now or later, itself included.
class Departure {
 public:
  explicit Departure(transport::Peers& peers) noexcept : peers_(peers) {}

  [[nodiscard]] bool has_begun() const noexcept { return has_begun_; }
  /// This rank sends no more messages.
  void begin();
  /// Returns whether `notify_peers` has anything to do.
  bool on_opened(Rank peer);
  /// Sends `left` on the connections that have opened. It must not be called from within the
  /// transport.
  void notify_peers();

  void on_left(Rank peer) { left_.insert(peer); }
  /// Whether `peer` has said that it is leaving, even if it has been lost since.
  [[nodiscard]] bool has_left(Rank peer) const { return left_.contains(peer); }
  [[nodiscard]] const boost::unordered_flat_set<Rank>& ranks_left() const noexcept { return left_; }

  /// After `begin`. Gives `would_block` until every rank that can be heard from is leaving.
  Errc await_others();
  /// False if there is no such round.
  bool on_round(std::uint32_t round) noexcept;

 private:
  [[nodiscard]] int distance() const noexcept { return 1 << round_; }
  [[nodiscard]] Rank partner(int offset) const noexcept {
    return (peers_.rank() + offset + peers_.size()) % peers_.size();
  }
  void send(Rank peer, match::ControlRecord kind, std::uint32_t round = 0);

  transport::Peers& peers_;
  bool has_begun_ = false;
  std::vector<Rank> unnotified_;
  boost::unordered_flat_set<Rank> left_;

  std::uint32_t round_ = 0;
  bool has_sent_round_ = false;
  std::uint32_t received_rounds_ = 0;  // a bit for each
};

}  // namespace oriel::collective
