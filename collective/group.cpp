#include "collective/group.hpp"

#include "transport/transport.hpp"

namespace oriel::collective {

Errc Group::failure() {
  const Errc cause = revocation_.failure();
  if (cause == success) return CollectiveRunner::failure();
  failed_rank_ = revocation_.failed_rank();
  mismatch_ = revocation_.mismatch();
  return cause;
}

bool Group::revoke_for_deadlock(const Call& call, const std::optional<RankCall>& other) {
  const RankCall own{call, static_cast<std::uint32_t>(membership().rank)};
  RankCall theirs = other.value_or(own);
  const Rank rank = members().rank_of(static_cast<Rank>(theirs.rank.value()));
  if (other && rank != match::Members::not_a_member) theirs.rank = static_cast<std::uint32_t>(rank);
  revocation_.revoke({own, theirs});
  collectives_.schedule();
  return true;
}

CollectiveRunner::Check Group::on_begun(const Call& call) {
  history_.add(call);
  waiting_since_.reset();
  return history_.is_full() ? Check::synchronize : Check::none;
}

// A partner that has destroyed the group answers the report, or an earlier message, with
// `context_closed`. All its messages came before that, so a receive that is still unmatched can
// fail.
//
// An asynchronous call reports at once, since no thread need be there to notice the delay pass.
void Group::on_waiting(Rank partner, base::Completion& request) {
  constexpr std::chrono::milliseconds report_delay(20);
  const Time now = contexts_.peers.transport().now();
  if (!waiting_since_) waiting_since_ = now;
  if (is_async()) {
    request.watcher = this;
  } else if (now - *waiting_since_ < report_delay) {
    return;
  }
  history_.report_to(partner);
  if (collectives_.is_refused_by(partner)) collectives_.receiver().on_ended(partner);
}

void Group::on_finished(bool was_synchronizing) {
  revocation_.count_collective();
  if (was_synchronizing) history_.confirm();
}

// A poll that finds the context scheduled also wakes the threads that wait for other requests.
void Group::on_failed(Errc cause) {
  mismatch_ ? revocation_.revoke(*mismatch_) : revocation_.revoke(cause, failed_rank_);
  if (has_requests()) collectives_.schedule();
}

void Group::end(Call::Kind kind, bool is_checked) {
  abandon();
  history_.end(kind, is_checked);
  process_notices();
}

void Group::process_notices() {
  history_.process_notices();
  history_.is_over() ? revocation_.stop_listening() : revocation_.process_notices();
  if (has_requests()) progress();
}

}  // namespace oriel::collective
