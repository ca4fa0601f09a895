// The posted, unexpected and out-of-order queues. Every operation takes constant time.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <vector>

#include "match/records.hpp"
#include "match/request.hpp"
#include "match/tag_table.hpp"

namespace oriel::match {

/// The receives that name one source, or those that take any.
class PostedQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return table_.empty(); }

  void push(Receive& receive) {
    table_.push_back(receive);
    if (receive.status.tag == any_tag) [[unlikely]]
      ++with_any_tag_;
  }
  void erase(Receive& receive) noexcept {
    table_.erase(receive);
    if (receive.status.tag == any_tag) --with_any_tag_;
  }
  template <class Visit>
  void drain(Visit visit) {
    with_any_tag_ = 0;
    table_.drain(visit);
  }

  /// Whether a receive has exactly this pattern, which may be `any_tag`.
  [[nodiscard]] bool has_pattern(Tag tag) noexcept { return table_.front(tag) != nullptr; }

  /// The earliest receive that takes `tag`.
  [[nodiscard]] Receive* find(Tag tag) noexcept {
    Receive* exact = table_.front(tag);
    return with_any_tag_ == 0 ? exact : earlier(exact, table_.front(any_tag));
  }

  /// The fast path of `find` and `erase`. Null if the earliest receive for `tag` is staged or a
  /// claim, or if any receive for `any_tag` is posted.
  [[nodiscard]] Receive* take_contiguous(Tag tag) noexcept {
    if (with_any_tag_ != 0) return nullptr;
    return table_.pop_front_if(
        tag, [](const Receive& receive) { return receive.kind == Request::Kind::receive; });
  }

  static Receive* earlier(Receive* a, Receive* b) noexcept {
    return b == nullptr || (a != nullptr && a->posting < b->posting) ? a : b;
  }

 private:
  TagTable<Receive, &Receive::hook> table_;
  std::size_t with_any_tag_ = 0;
};

/// Messages that wait for a receive, by tag and by age.
template <TagHook<InboundMessage> InboundMessage::*ByTag, base::ListHook InboundMessage::*ByAge>
class UnexpectedQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return by_tag_.empty(); }

  void push_back(InboundMessage& message) {
    by_tag_.push_back(message);
    by_age_.push_back(message);
  }
  void push_front(InboundMessage& message) {
    by_tag_.push_front(message);
    by_age_.push_front(message);
  }
  void erase(InboundMessage& message) noexcept {
    by_tag_.erase(message);
    (message.*ByAge).unlink();
  }

  /// The oldest message that a receive for `tag` takes.
  [[nodiscard]] InboundMessage* find(Tag tag) noexcept {
    if (by_tag_.empty()) return nullptr;
    return tag == any_tag ? &by_age_.front() : by_tag_.front(tag);
  }

 private:
  TagTable<InboundMessage, ByTag> by_tag_;
  base::List<InboundMessage, ByAge> by_age_;
};

/// Each unexpected message is in one queue of each kind.
using UnexpectedFromOne =
    UnexpectedQueue<&InboundMessage::by_source_and_tag, &InboundMessage::by_source>;
using UnexpectedFromAll = UnexpectedQueue<&InboundMessage::by_tag, &InboundMessage::by_age>;

/// One peer's message records that overtook an earlier one, as they can on a second ring or rail.
class OutOfOrderQueue {
 public:
  [[nodiscard]] bool is_next(transport::Sequence sequence) const noexcept {
    return sequence == expected_;
  }

  [[nodiscard]] bool empty() const noexcept { return early_.empty(); }
  [[nodiscard]] transport::Sequence next() const noexcept { return expected_; }
  void start_at(transport::Sequence next) noexcept { expected_ = next; }

  /// The records count against the cap and the peer's credit, as messages of their size would.
  [[nodiscard]] std::size_t cost() const noexcept { return cost_; }
  static std::size_t cost_of(Bytes record) noexcept {
    return envelope_cost + record.size() - sizeof(transport::RecordHeader) - sizeof(Envelope);
  }

  /// Copies a record with its header. Returns false for a duplicate, or one too far ahead.
  bool keep(transport::Sequence sequence, Bytes record) {
    constexpr transport::Sequence reach = 1 << 16;
    if (sequence - expected_ >= reach ||
        !early_.try_emplace(sequence, record.begin(), record.end()).second) {
      return false;
    }
    cost_ += cost_of(record);
    return true;
  }

  /// Counts the next record as handled. Returns whether any have been kept.
  bool advance() noexcept {
    ++expected_;
    return !early_.empty();
  }

  /// The next record, or nothing if it has not come yet.
  std::vector<std::byte> take_next() {
    const auto found = early_.find(expected_);
    if (found == early_.end()) return {};
    std::vector<std::byte> record = std::move(found->second);
    early_.erase(found);
    cost_ -= cost_of(record);
    return record;
  }

 private:
  transport::Sequence expected_ = transport::first_sequence;
  boost::unordered_flat_map<transport::Sequence, std::vector<std::byte>> early_;
  std::size_t cost_ = 0;
};

}  // namespace oriel::match
