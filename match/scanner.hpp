// Finds matches among the messages that a sender has had no credit to send.
#pragma once

#include <cstdint>
#include <optional>

#include "match/origin.hpp"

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
class Scanner {
 public:
  explicit Scanner(PostedQueue& from_anyone) noexcept : from_anyone_(from_anyone) {}

  /// Whether no sender is known to have a backlog.
  [[nodiscard]] bool is_idle() const noexcept { return stalled_.empty(); }

  /// Visits `origin` if it is known to have a backlog, or for null, each sender that is.
  template <class Visit>
  void for_each_stalled(Origin* origin, Visit visit) {
    if (origin == nullptr) {
      for (Origin& stalled : stalled_) visit(stalled);
    } else if (origin->scan) {
      visit(*origin);
    }
  }
  /// Whether a receive with exactly this pattern waits for a message from `origin`.
  [[nodiscard]] bool is_posted(Origin& origin, Tag tag) noexcept;

  void on_stalled(Origin& origin);
  /// Whether nothing is ahead of an offer that has just come, but offers that have been taken.
  [[nodiscard]] static bool is_oldest_of_all(const Origin& origin, Offer offer) noexcept;
  /// Returns whether the offer goes to `earliest`, the first receive that matches it, if any.
  bool on_offer(Origin& origin, const Status& message, Offer offer, const Receive* earliest);
  void on_offers_end(Origin& origin);
  static void on_backlog_empty(Origin& origin) noexcept;
  static void on_lost(Origin& origin) noexcept;

  /// Call when a message that `pattern` matches is about to be received: a probe may have seen it.
  static void forget_sightings(Origin& origin, Tag pattern) noexcept;
  /// Call after a receive has been posted, for each stalled sender that it could hear from.
  void scan_for(Origin& origin, Tag tag);
  /// The earliest message for `tag` in a backlog, once a scan has seen one.
  std::optional<Status> probe(Origin* origin, Tag tag);

  // For a sender that has left, and so adds nothing to its backlog.

  /// Whether scans have shown that it has nothing for any posted receive.
  [[nodiscard]] static bool is_exhausted(const Origin& origin) noexcept;
  /// Whether they have shown that it has nothing for the probe that has just found nothing.
  [[nodiscard]] static bool is_ruled_out(const Origin& origin, Tag tag) noexcept;

 private:
  ScanState& state_of(Origin& origin);
  /// Whether a receive or a probe waits for a message from `origin`, with exactly this pattern.
  [[nodiscard]] bool is_wanted(Origin& origin, Tag tag) noexcept;
  void queue_query(Origin& origin, Tag tag, std::uint32_t count);
  std::optional<Status> watch(Origin& origin, Tag tag);
  bool send_queries(Origin& origin);
  void scan_if_useful(Origin& origin);

  PostedQueue& from_anyone_;
  pools::List<Origin, &Origin::stalled_hook> stalled_;  // those that have a `ScanState`
};

}  // namespace oriel::match
