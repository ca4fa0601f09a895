#include "match/reply_tracker.hpp"

#include <algorithm>

namespace oriel::match {

using transport::RankHold;

void ReplyTracker::on_received(Rank rank, std::uint32_t incarnation, Tag tag) noexcept {
  Account& account = accounts_[rank];
  if (account.client != incarnation) {
    Unanswered inherited = account.unanswered;
    if (is_late_reply(account)) inherited.count += account.inherited.count;
    account = {.incarnation = account.incarnation, .client = incarnation, .inherited = inherited};
  }
  ++account.received;
  const std::uint64_t before = account.unanswered.tag == tag ? account.unanswered.count : 0;
  account.unanswered = {.count = before + 1, .tag = tag, .latest = ++received_};
  update_hold(rank);
}

void ReplyTracker::on_lost(Rank rank, std::uint32_t incarnation, bool has_stale_messages) noexcept {
  accounts_[rank].incarnation = incarnation;
  has_stale_messages ? peers_.hold(rank, RankHold::unanswered) : update_hold(rank);
}

bool ReplyTracker::may_send(Rank rank) const noexcept {
  const Account& account = accounts_[rank];
  return rank == transport::server_rank || !(account.has_client_left() || is_late_reply(account));
}

void ReplyTracker::on_sent(Rank rank) noexcept {
  if (rank == transport::server_rank) return;
  Account& account = accounts_[rank];
  if (is_late_reply(account)) {
    --account.inherited.count;
    // A server that sends straight after receiving is keeping up, so it is refused only once.
    if (account.unanswered.latest == received_) latest_answered_ = received_;
    return;
  }
  note_answered(rank);
}

// A reply to a client that has only been probed for answers nothing that is counted here.
void ReplyTracker::on_replied(ClientId client) noexcept {
  Account& account = accounts_[client.rank];
  if (is_latest(client)) return note_answered(client.rank);
  if (has_left(client) && account.inherited.count != 0) --account.inherited.count;
}

void ReplyTracker::note_answered(Rank rank) noexcept {
  Account& account = accounts_[rank];
  account.inherited = {};
  ++account.sent;
  if (account.unanswered.count != 0) {
    account.unanswered.count = 0;
    account.answered_tag = account.unanswered.tag;
    latest_answered_ = std::max(latest_answered_, account.unanswered.latest);
  }
  update_hold(rank);
}

// The server is evidently behind if it has answered no message since the old client's, although the
// new client has asked the same thing.
bool ReplyTracker::is_late_reply(const Account& account) const noexcept {
  return account.inherited.count != 0 && account.inherited.latest > latest_answered_ &&
         account.inherited.tag == account.unanswered.tag;
}

// Many protocols end with a message that needs no reply, and not all their ranks can be held. A
// last message counts as one if the client was answered for another tag, and the previous client
// ended on the same tag.
bool ReplyTracker::has_said_goodbye(Rank rank) const noexcept {
  const Account& account = accounts_[rank];
  const Tag tag = account.unanswered.tag;
  return account.sent != 0 && account.answered_tag != tag && last_leaver_ != rank &&
         last_leavers_tag_ == tag;
}

void ReplyTracker::update_hold(Rank rank) noexcept {
  const Account& account = accounts_[rank];
  if (!account.has_client_left()) return;
  RankHold hold = account.sent < account.received ? RankHold::partly_answered : RankHold::none;
  if (account.unanswered.count != 0) {
    if (!has_said_goodbye(rank)) hold = RankHold::unanswered;
    last_leaver_ = rank;
    last_leavers_tag_ = account.unanswered.tag;
  }
  peers_.hold(rank, hold);
}

}  // namespace oriel::match
