#include "match/reply_tracker.hpp"

namespace oriel::match {

using transport::RankHold;

void ReplyTracker::on_received(Rank rank, std::uint32_t incarnation, Tag tag) noexcept {
  Account& account = accounts_[rank];
  if (std::exchange(account.heard_incarnation, incarnation) != incarnation) {
    const std::uint64_t older = is_late_reply(account) ? account.inherited.count : 0;
    account.inherited = std::exchange(account.unanswered, {});
    account.inherited.count += older;
    account.received = account.sent = 0;
  }
  ++account.received;
  const std::uint64_t before = account.unanswered.tag == tag ? account.unanswered.count : 0;
  account.unanswered = {before + 1, tag, ++received_};
  update_hold(rank);
}

void ReplyTracker::on_lost(Rank rank, std::uint32_t incarnation, bool has_stale_messages) noexcept {
  Account& account = accounts_[rank];
  account.incarnation = incarnation;
  has_stale_messages ? peers_.hold(rank, RankHold::unanswered) : update_hold(rank);
}

bool ReplyTracker::may_send(Rank rank) const noexcept {
  const Account& account = accounts_[rank];
  return rank == transport::server_rank ||
         (account.heard_incarnation == account.incarnation && !is_late_reply(account));
}

void ReplyTracker::on_sent(Rank rank) noexcept {
  if (rank == transport::server_rank) return;
  Account& account = accounts_[rank];
  if (is_late_reply(account)) {
    --account.inherited.count;
    if (account.unanswered.latest == received_) latest_answered_ = received_;
    return;
  }
  account.inherited = {};
  ++account.sent;
  if (std::exchange(account.unanswered.count, 0) != 0) {
    account.answered_tag = account.unanswered.tag;
    latest_answered_ = std::max(latest_answered_, account.unanswered.latest);
  }
  update_hold(rank);
}

// While a client has its rank, admission has no use for this. A last message is taken for a
// farewell if the client before ended on the same tag, and this one has had answers, but not to
// that tag.
void ReplyTracker::update_hold(Rank rank) noexcept {
  const Account& account = accounts_[rank];
  if (account.heard_incarnation == account.incarnation) return;
  const Tag tag = account.unanswered.tag;
  const bool is_owed =
      account.unanswered.count != 0 && (std::exchange(last_farewell_, tag) != tag ||
                                        account.sent == 0 || account.answered_tag == tag);
  peers_.hold(rank, is_owed                           ? RankHold::unanswered
                    : account.sent < account.received ? RankHold::partly_answered
                                                      : RankHold::none);
}

}  // namespace oriel::match
