#include "collective/group.hpp"

#include "transport/transport.hpp"

namespace oriel::collective {

Errc Group::verdict() {
  const Errc cause = alarm_.verdict();
  if (cause == success) return Team::verdict();
  culprit_ = alarm_.culprit();
  mismatch_ = alarm_.mismatch();
  return cause;
}

Team::Check Group::on_begun(const Call& call) {
  history_.add(call);
  waiting_since_.reset();
  return history_.is_full() ? Check::hear_from_all : Check::none;
}

// A partner that has destroyed the group refuses the report, or has refused an earlier message. All
// that it sent came before that.
void Group::on_waiting(Rank partner) {
  constexpr std::chrono::milliseconds long_wait(20);
  const Time now = directory_.peers.transport().now();
  if (!waiting_since_) waiting_since_ = now;
  if (now - *waiting_since_ < long_wait) return;
  history_.report_to(partner);
  if (collectives_.is_refused_by(partner)) collectives_.inbox().on_ended(partner);
}

void Group::on_finished(bool has_heard_all) {
  alarm_.count_collective();
  if (has_heard_all) history_.confirm();
}

void Group::end(Call::Kind kind, bool is_checked) {
  abandon();
  history_.end(kind, is_checked);
  keep_listening();
}

void Group::keep_listening() {
  history_.keep_listening();
  history_.is_over() ? alarm_.stop_listening() : alarm_.keep_listening();
}

}  // namespace oriel::collective
