#include "rma/sync/pscw_sync.hpp"

#include <algorithm>
#include <utility>

namespace oriel::rma {

void PscwSync::begin(Role role, std::span<const Rank> ranks, bool no_check) {
  match::Matcher& signals = group_.collectives();
  std::vector<Partner>& partners = epochs_[role].by_rank;
  partners.clear();
  for (const Rank rank : ranks) partners.push_back({rank});
  for (Partner& partner : partners) {
    if (role == access && no_check) break;
    partner.signal = &signals.receive(partner.rank, role == access ? posted : completed, {});
    if (role == exposure && !no_check) signals.send_detached(partner.rank, posted, {});
  }
  epochs_[role].heard = 0;
  epochs_[role].is_open = true;
}

const PscwSync::Partner* PscwSync::find_target(Rank target) const {
  const std::vector<Partner>& targets = epochs_[access].by_rank;
  const auto found = std::ranges::lower_bound(targets, target, {}, &Partner::rank);
  return found != targets.end() && found->rank == target ? &*found : nullptr;
}

Errc PscwSync::may_access(Rank target) const {
  const Partner* partner = find_target(target);
  return partner != nullptr ? outcome_of(*partner) : Errc::no_epoch;
}

const base::Completion* PscwSync::awaited_post(Rank target) const {
  return may_access(target) == Errc::would_block ? find_target(target)->signal : nullptr;
}

Failure PscwSync::poll(Role role, const base::Completion*& awaited) {
  for (auto& [partners, heard, is_open] = epochs_[role]; heard < partners.size(); ++heard) {
    awaited = partners[heard].signal;
    const Errc outcome = outcome_of(partners[heard]);
    if (outcome != success) return blame(outcome, partners[heard].rank);
  }
  return {};
}

void PscwSync::complete_early(Rank target) {
  send_completed(*std::ranges::lower_bound(epochs_[access].by_rank, target, {}, &Partner::rank));
}

void PscwSync::send_completed(Partner& target) {
  if (std::exchange(target.was_sent_completed, true)) return;
  group_.collectives().send_detached(target.rank, completed, {});
}

// An epoch in which a dynamic window only refused an operation is complete all the same.
void PscwSync::end(Role role, Failure failure) {
  const bool is_complete = failure.cause == success || failure.cause == Errc::not_attached;
  if (!is_complete) group_.revoke(failure.cause, failure.rank);
  for (Partner& partner : epochs_[role].by_rank) {
    if (role == access && is_complete) send_completed(partner);
    if (partner.signal != nullptr) partner.signal->give_up();
  }
  epochs_[role].is_open = false;
}

Errc PscwSync::outcome_of(const Partner& partner) const {
  const base::Completion* signal = partner.signal;
  if (signal == nullptr || (signal->done && signal->error == success)) return success;
  if (const Errc cause = group_.revocation().cause(); cause != success) return cause;
  return signal->done ? signal->error : Errc::would_block;
}

// If a lost rank is why the group was revoked, that is the one to name.
Failure PscwSync::blame(Errc cause, Rank rank) const {
  const bool is_revoked_for_it = collective::is_loss(cause) && group_.revocation().cause() == cause;
  return {cause, is_revoked_for_it ? group_.revocation().failed_rank() : rank};
}

}  // namespace oriel::rma
