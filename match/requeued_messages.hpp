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
class RequeuedMessages {
 public:
  void push(InboundMessage& message) {
    by_age_.emplace(age_of(message), &message);
    by_tag_.emplace(std::pair(message.status.tag, age_of(message)), &message);
  }
  void erase(const InboundMessage& message) noexcept {
    by_age_.erase(age_of(message));
    by_tag_.erase({message.status.tag, age_of(message)});
  }

  /// Null if there is none.
  [[nodiscard]] InboundMessage* oldest() const noexcept {
    return by_age_.empty() ? nullptr : by_age_.begin()->second;
  }
  /// Null if there is none with exactly this tag. `any_tag` is no wildcard here.
  [[nodiscard]] InboundMessage* oldest_with(Tag tag) const noexcept {
    const auto found = by_tag_.lower_bound({tag, {}});
    return found != by_tag_.end() && found->first.first == tag ? found->second : nullptr;
  }

  /// The tags to match again once no receive for `any_tag` is posted. See
  /// `Receiver::match_requeued`.
  std::set<Tag> deferred_tags;

 private:
  // The serial, and the arrival number, which keeps keys distinct if a faulty sender repeats a
  // serial.
  using Age = std::pair<std::uint64_t, std::uint64_t>;
  static Age age_of(const InboundMessage& message) noexcept {
    return {message.position.serial, message.number};
  }

  std::map<Age, InboundMessage*> by_age_;
  std::map<std::pair<Tag, Age>, InboundMessage*> by_tag_;
};

}  // namespace oriel::match
