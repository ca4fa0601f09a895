// The sends to one peer that wait for credit or room, in order and by tag.
#pragma once

#include "match/request.hpp"
#include "match/tag_table.hpp"

namespace oriel::match {

/// Most sends leave at once, so they are indexed by tag only when a scan comes to them. The indexed
/// sends are always the oldest. Every operation takes constant time.
class Backlog {
 public:
  [[nodiscard]] bool empty() const noexcept { return sends_.empty(); }
  [[nodiscard]] Send& front() noexcept { return sends_.front(); }

  void push_back(Send& send) noexcept {
    send.is_indexed = false;
    send.serial = ++last_serial_;
    sends_.push_back(send);
    if (first_unindexed_ == nullptr) first_unindexed_ = &send;
  }
  void erase(Send& send) noexcept {
    if (first_unindexed_ == &send) first_unindexed_ = next(send, any_tag);
    send.hook.unlink();
    if (!send.is_indexed) return;
    by_tag_.erase(send);
    if (by_tag_.empty()) by_tag_ = {};  // frees the buckets
  }

  [[nodiscard]] Send* first_unindexed() const noexcept { return first_unindexed_; }
  /// Adds `first_unindexed` to the index.
  void index_next() {
    by_tag_.push_back(*first_unindexed_);
    first_unindexed_->is_indexed = true;
    first_unindexed_ = next(*first_unindexed_, any_tag);
  }

  /// The oldest indexed send with `tag`, or for `any_tag` the oldest of all. Null if there is none.
  [[nodiscard]] Send* oldest(Tag tag) noexcept {
    if (tag != any_tag) return by_tag_.front(tag);
    return empty() ? nullptr : &front();
  }
  /// The next such send after `send`, or null.
  [[nodiscard]] Send* next(Send& send, Tag tag) noexcept {
    if (tag != any_tag) return by_tag_.next(send);
    const auto after = std::next(sends_.iterator_to(send));
    return after == sends_.end() ? nullptr : &*after;
  }

 private:
  base::List<Send, &Send::hook> sends_;
  TagTable<Send, &Send::by_tag> by_tag_;
  Send* first_unindexed_ = nullptr;
  std::uint64_t last_serial_ = 0;
};

}  // namespace oriel::match
