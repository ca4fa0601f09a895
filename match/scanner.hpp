// Finds matches among the messages that a sender has had no credit to send.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "match/origin.hpp"

namespace oriel::match {

/// At the cap a receiver can store no more, yet a posted receive must get its match. So it has the
/// stalled sender offer its backlog, envelope by envelope, and keeps only the offers that match.
///
/// Order holds because the backlog stands still during a scan, and because a receive is eligible
/// only if it was posted before the scan began: a later one has missed earlier offers, and gets a
/// scan of its own.
class Scanner {
 public:
  Scanner(const PostedQueue& from_anyone, std::uint64_t& next_posting) noexcept
      : from_anyone_(from_anyone), next_posting_(next_posting) {}

  [[nodiscard]] bool is_idle() const noexcept { return stalled_.empty() && watches_.empty(); }

  void on_stalled(Origin& origin);
  /// Returns whether the offer goes to `earliest`, the first receive that matches it, if any.
  bool on_offer(const Origin& origin, const Status& message, const Receive* earliest) noexcept;
  void on_offers_end(Origin& origin);
  void on_lost(Origin& origin) noexcept;

  /// Call before a receive for `pattern` looks for its message.
  void forget_sightings(const Status& pattern) noexcept;
  /// Call after it has been posted.
  void scan_for(const Status& pattern);
  /// The earliest message for `pattern` in a backlog, once a scan has seen one.
  std::optional<Status> probe(const Status& pattern);

 private:
  /// A probe's stand-in among the posted receives.
  struct Watch {
    Status pattern;
    std::uint64_t posting;
    std::optional<Status> sighting;
  };

  void scan_if_useful(Origin& origin);

  const PostedQueue& from_anyone_;
  std::uint64_t& next_posting_;
  pools::List<Origin, &Origin::stalled_hook> stalled_;
  std::vector<Watch> watches_;
};

}  // namespace oriel::match
