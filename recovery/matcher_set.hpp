// The matching that recovery wraps. It lasts only from one meeting of the ranks to the next.
#pragma once

#include "collective/group_table.hpp"
#include "recovery/context.hpp"
#include "recovery/number_set.hpp"
#include "transport/transport.hpp"

namespace oriel::recovery {

/// What ranks tell each other about a run of messages, as a tag. A meeting makes up for its loss.
enum class ControlTag : Tag {
  received,  ///< For a synchronous send.
  needless,  ///< A checkpoint has them.
};
struct NumberRange {
  transport::Le64 first;
  transport::Le64 end;
};

/// A message's label is its number among all from its sender to its receiver, and whether the
/// sender waits for a notice.
struct SequenceLabel {
  static constexpr match::Label synchronous = match::Label{1} << 62;

  static SequenceLabel from(match::Label label) noexcept {
    return {label % synchronous - 1, label >= synchronous};
  }
  [[nodiscard]] match::Label label() const noexcept {
    return number + 1 + (is_synchronous ? synchronous : 0);
  }

  Number number;
  bool is_synchronous;
};

/// Every context has all ranks of the job, by their ranks in the job.
class MatcherSet {
 public:
  void attach(collective::GroupTable& groups, transport::Peers& peers) {
    groups_ = &groups;
    peers_ = &peers;
    notices_ = &groups.at(notice_context).messages();
    recent_context_ = context_limit;
  }

  match::Matcher& at(Context context) {
    if (context != recent_context_) {
      recent_ = &groups_->at(context).matcher_of(context);
      recent_context_ = context;
    }
    return *recent_;
  }
  /// The program is done with the group.
  void close(Context context) {
    closed_.add(context / 2);
    recent_context_ = context_limit;
    if (collective::Group* group = groups_->find(context)) groups_->release(*group);
  }
  [[nodiscard]] bool is_closed(Context context) const noexcept {
    return closed_.contains(context / 2);
  }

  [[nodiscard]] const collective::Departure& departure() const noexcept {
    return groups_->departure();
  }

  /// Whether `peer` has left, and is still there.
  [[nodiscard]] bool is_leaving(Rank peer) const {
    return departure().has_left(peer) && peers_->find(peer)->error() == success;
  }

  match::Matcher& notices() noexcept { return *notices_; }
  void notify(Rank peer, ControlTag notice, const NumberRange& run) {
    notices().send_detached(peer, static_cast<Tag>(notice), std::as_bytes(std::span(&run, 1)));
  }
  void transmit() { peers_->transport().transmit(); }

 private:
  collective::GroupTable* groups_ = nullptr;
  transport::Peers* peers_ = nullptr;
  Context recent_context_ = context_limit;
  match::Matcher* recent_ = nullptr;
  match::Matcher* notices_ = nullptr;
  NumberSet closed_;
};

}  // namespace oriel::recovery
