// What a receiver has asked, and has been told, about one sender's backlog. See `BacklogScanner`.
#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <oriel/types.hpp>

#include "match/requeued_messages.hpp"

namespace oriel::match {

/// Says when to clear stale entries out of a table, so that this costs a constant for each entry
/// that was added.
class PruneThreshold {
 public:
  [[nodiscard]] bool is_reached(std::size_t size) const noexcept { return size >= threshold_; }
  void set_for(std::size_t size_left) noexcept { threshold_ = std::max(least, 2 * size_left); }

 private:
  static constexpr std::size_t least = 1024;
  std::size_t threshold_ = least;
};

/// The tags to ask the sender for, oldest first and each once.
class QueryQueue {
 public:
  struct Query {
    Tag tag;
    std::uint32_t count;  ///< How many messages to offer.
  };

  [[nodiscard]] bool empty() const noexcept { return order_.empty(); }
  [[nodiscard]] std::size_t size() const noexcept { return order_.size(); }
  [[nodiscard]] bool contains(Tag tag) const noexcept { return counts_.contains(tag); }

  /// Once the queue is long, it also drops the tags for which `is_wanted` is false.
  template <class IsWanted>
  void push(Query query, IsWanted is_wanted) noexcept try {
    if (prune_.is_reached(size())) {
      std::erase_if(order_, [&](Tag tag) { return !is_wanted(tag) && counts_.erase(tag) != 0; });
      prune_.set_for(size());
    }
    const auto [entry, is_new] = counts_.emplace(query.tag, query.count);
    entry->second = std::max(entry->second, query.count);
    if (is_new) order_.push_back(query.tag);
  } catch (const std::exception&) {
    // The heap is full. The engine has been told, and its next poll fails every receive.
  }
  Query pop() noexcept {
    const auto entry = counts_.find(order_.front());
    const Query query{entry->first, entry->second};
    counts_.erase(entry);
    order_.pop_front();
    return query;
  }

 private:
  std::deque<Tag> order_;
  boost::unordered_flat_map<Tag, std::uint32_t> counts_;
  PruneThreshold prune_;
};

/// A probe that scans look for, as they do for a posted receive.
struct PendingProbe {
  std::optional<Status> result;  ///< The message that a receive for the same tag would get.
  bool is_reported = false;      ///< Whether a probe has returned it.
};

struct ScanState {
  using PendingProbes = boost::unordered_flat_map<Tag, PendingProbe>;

  QueryQueue queries;
  std::uint32_t any_tag_count = 1;   ///< For the next query for `any_tag`, which is never queued.
  std::uint32_t taken_in_a_row = 0;  ///< Consecutive offers of one query that have matched.
  bool has_new_messages = false;
  bool is_complete = false;  ///< Whether a scan has begun since the sender left the job.

  PendingProbes probes;  ///< By the probe's tag, which may be `any_tag`.
  PruneThreshold prune_probes;

  RequeuedMessages requeued;  ///< Kept by `Receiver`.
};

}  // namespace oriel::match
