#include "match/reply_ledger.hpp"

namespace oriel::match {

using transport::RankHold;

void ReplyLedger::on_received(Rank rank, std::uint32_t life, Tag tag) noexcept {
  Account& account = accounts_[rank];
  if (std::exchange(account.heard_life, life) != life) {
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

void ReplyLedger::on_lost(Rank rank, std::uint32_t life, bool has_leftovers) noexcept {
  Account& account = accounts_[rank];
  account.life = life;
  has_leftovers ? peers_.hold(rank, RankHold::unanswered) : update_hold(rank);
}

bool ReplyLedger::may_send(Rank rank) const noexcept {
  const Account& account = accounts_[rank];
  return rank == transport::server_rank ||
         (account.heard_life == account.life && !is_late_reply(account));
}

void ReplyLedger::on_sent(Rank rank) noexcept {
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
void ReplyLedger::update_hold(Rank rank) noexcept {
  const Account& account = accounts_[rank];
  if (account.heard_life == account.life) return;
  const Tag tag = account.unanswered.tag;
  const bool is_owed =
      account.unanswered.count != 0 && (std::exchange(last_farewell_, tag) != tag ||
                                        account.sent == 0 || account.answered_tag == tag);
  peers_.hold(rank, is_owed                           ? RankHold::unanswered
                    : account.sent < account.received ? RankHold::partly_answered
                                                      : RankHold::none);
}

}  // namespace oriel::match
