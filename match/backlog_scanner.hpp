// Finds matches among the messages that a sender has had no credit to send.
#pragma once

#include <cstdint>
#include <optional>

#include "match/source_state.hpp"

namespace oriel::match {

/// At the cap a receiver can store no more, yet a posted receive must get its match. So it has the
/// stalled sender offer messages from its backlog, and keeps only the offers that match.
///
/// Matching stays symmetrical, and so linear. A new message looks for a receive once: the next scan
/// offers it, if it is the oldest with its tag. A new receive looks for a message once: the next
/// scan has a query for its tag, which the sender looks up. A tag is asked for again only after an
/// offer with that tag. So a receive or a message that has no match costs nothing while it waits.
///
/// Order holds because the backlog stands still during a scan, and because each offer says what
/// lies ahead of it (`Offer`). It goes to the earliest receive that matches it, and only if no
/// message is ahead that this receive would match too.
class BacklogScanner {
 public:
  explicit BacklogScanner(PostedQueue& any_source_queue) noexcept : any_source_(any_source_queue) {}

  /// Whether no sender is known to have a backlog.
  [[nodiscard]] bool is_idle() const noexcept { return stalled_.empty(); }

  /// Visits `peer` if it is known to have a backlog, or for null, each sender that is.
  template <class Visit>
  void for_each_stalled(SourceState* peer, Visit visit) {
    if (peer == nullptr) {
      for (SourceState& stalled : stalled_) visit(stalled);
    } else if (peer->scan) {
      visit(*peer);
    }
  }
  /// Whether a receive with exactly this pattern waits for a message from `peer`.
  [[nodiscard]] bool is_posted(SourceState& peer, Tag tag) noexcept;

  void on_stalled(SourceState& peer);
  /// Whether every message ahead of the offer that has just come has been taken.
  [[nodiscard]] static bool is_oldest_of_all(const SourceState& peer, Offer offer) noexcept;
  /// Returns whether the offer goes to `earliest`, the first receive that matches it, if any.
  bool on_offer(SourceState& peer, const Status& message, Offer offer, const Receive* earliest);
  void on_offers_end(SourceState& peer);
  static void on_backlog_empty(SourceState& peer) noexcept;
  static void on_lost(SourceState& peer) noexcept;

  /// Call when a message that `pattern` matches is about to be received: a probe may have seen it.
  static void forget_probe_results(SourceState& peer, Tag pattern) noexcept;
  /// Call after a receive has been posted, for each stalled sender that it could hear from.
  void scan_for(SourceState& peer, Tag tag);
  /// The earliest message for `tag` in a backlog, once a scan has seen one.
  std::optional<Status> probe(SourceState* peer, Tag tag);

  // For a sender that has left, and so adds nothing to its backlog.

  /// Whether scans have shown that it has nothing for any posted receive.
  [[nodiscard]] static bool is_exhausted(const SourceState& peer) noexcept;
  /// Whether they have shown that it has nothing for the probe that has just found nothing.
  [[nodiscard]] static bool is_ruled_out(const SourceState& peer, Tag tag) noexcept;

 private:
  ScanState& state_of(SourceState& peer);
  /// Whether a receive or a probe waits for a message from `peer`, with exactly this pattern.
  [[nodiscard]] bool is_wanted(SourceState& peer, Tag tag) noexcept;
  void queue_query(SourceState& peer, Tag tag, std::uint32_t count);
  std::optional<Status> probe_backlog(SourceState& peer, Tag tag);
  bool send_queries(SourceState& peer);
  void scan_if_useful(SourceState& peer);

  PostedQueue& any_source_;
  base::List<SourceState, &SourceState::stalled_hook> stalled_;  // those that have a `ScanState`
};

}  // namespace oriel::match
