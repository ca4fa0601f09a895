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

CollectiveRunner::Check Group::on_begun(const Call& call) {
  history_.add(call);
  waiting_since_.reset();
  return history_.is_full() ? Check::hear_from_all : Check::none;
}

// A partner that has destroyed the group refuses the report, or has refused an earlier message. All
// that it sent came before that.
void Group::on_waiting(Rank partner) {
  constexpr std::chrono::milliseconds long_wait(20);
  const Time now = contexts_.peers.transport().now();
  if (!waiting_since_) waiting_since_ = now;
  if (now - *waiting_since_ < long_wait) return;
  history_.report_to(partner);
  if (collectives_.is_refused_by(partner)) collectives_.receiver().on_ended(partner);
}

void Group::on_finished(bool has_heard_all) {
  revocation_.count_collective();
  if (has_heard_all) history_.confirm();
}

void Group::end(Call::Kind kind, bool is_checked) {
  abandon();
  history_.end(kind, is_checked);
  keep_listening();
}

void Group::keep_listening() {
  history_.keep_listening();
  history_.is_over() ? revocation_.stop_listening() : revocation_.keep_listening();
}

}  // namespace oriel::collective
