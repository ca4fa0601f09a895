// The matchers that carry logged messages. They are replaced whenever the ranks rejoin.
#pragma once

#include "collective/group_table.hpp"
#include "recovery/context.hpp"
#include "recovery/number_set.hpp"
#include "transport/transport.hpp"

namespace oriel::recovery {

/// The tag of a control message, whose body is a `NumberRange` of messages. One that is lost in a
/// restart is not resent: the summary or the next checkpoint says the same.
enum class ControlTag : Tag {
  ack,           ///< A synchronous send has been received.
  checkpointed,  ///< The receiver's checkpoint covers them, so the sender may drop them.
};
struct NumberRange {
  transport::Le64 first;
  transport::Le64 end;
};

/// A message's label has its sequence number, counted for each sender and receiver across all
/// contexts, and whether the sender waits for an acknowledgement.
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

/// Each matcher spans the whole job and uses the job's ranks, so it can be made on demand when a
/// resent message arrives before the replay has made its group.
class MatcherSet {
 public:
  void attach(collective::GroupTable& groups, transport::Peers& peers) {
    groups_ = &groups;
    peers_ = &peers;
    control_ = &groups.at(control_context).messages();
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
  void close(Context context) noexcept try {
    recent_context_ = context_limit;
    add_number(closed_, context / 2);
    if (collective::Group* group = groups_->find(context)) groups_->release(*group);
  } catch (const std::exception&) {
    // The heap is full, so the engine fails every connection at its next poll.
  }
  [[nodiscard]] bool is_closed(Context context) const noexcept {
    return contains(closed_, context / 2);
  }

  [[nodiscard]] const collective::Departure& departure() const noexcept {
    return groups_->departure();
  }

  /// Whether `peer` has announced that it is leaving, and is still connected.
  [[nodiscard]] bool is_leaving(Rank peer) const {
    return departure().has_left(peer) && peers_->find(peer)->error() == success;
  }

  match::Matcher& control() noexcept { return *control_; }
  void send_control(Rank peer, ControlTag control_tag, const NumberRange& run) {
    control().send_detached(peer, static_cast<Tag>(control_tag), std::as_bytes(std::span(&run, 1)));
  }
  void transmit() { peers_->transport().transmit(); }

 private:
  collective::GroupTable* groups_ = nullptr;
  transport::Peers* peers_ = nullptr;
  Context recent_context_ = context_limit;
  match::Matcher* recent_ = nullptr;
  match::Matcher* control_ = nullptr;
  NumberSet closed_;
};

}  // namespace oriel::recovery
