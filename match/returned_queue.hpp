// Messages that went back into matching while their sender may still have older ones.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "match/request.hpp"

namespace oriel::match {

/// A receive for one tag can take a message out of the middle of a backlog. If that receive is
/// given up, the message waits here: a receive for its tag may have it, but one for `any_tag` must
/// first get the older messages. It joins the unexpected queue once those have left the backlog.
///
/// All entries come from one backlog.
class ReturnedQueue {
 public:
  void push(Arrival& arrival) {
    by_age_.emplace(age_of(arrival), &arrival);
    by_tag_.emplace(std::pair(arrival.status.tag, age_of(arrival)), &arrival);
  }
  void erase(const Arrival& arrival) noexcept {
    by_age_.erase(age_of(arrival));
    by_tag_.erase({arrival.status.tag, age_of(arrival)});
  }

  /// Null if there is none.
  [[nodiscard]] Arrival* oldest() const noexcept {
    return by_age_.empty() ? nullptr : by_age_.begin()->second;
  }
  /// Null if there is none with this very tag, and so for `any_tag`.
  [[nodiscard]] Arrival* oldest_with(Tag tag) const noexcept {
    const auto found = by_tag_.lower_bound({tag, {}});
    return found != by_tag_.end() && found->first.first == tag ? found->second : nullptr;
  }

  /// The tags to match again once no receive for `any_tag` is posted. See `Inbox::match_returned`.
  std::set<Tag> deferred_tags;

 private:
  // The number keeps keys apart even if a faulty sender repeats a serial.
  using Age = std::pair<std::uint64_t, std::uint64_t>;
  static Age age_of(const Arrival& arrival) noexcept {
    return {arrival.position.serial, arrival.number};
  }

  std::map<Age, Arrival*> by_age_;
  std::map<std::pair<Tag, Age>, Arrival*> by_tag_;
};

}  // namespace oriel::match
