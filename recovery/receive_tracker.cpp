#include "recovery/receive_tracker.hpp"

#include "recovery/logged_group.hpp"

namespace oriel::recovery {

void LoggedRequest::on_matched() noexcept { tracker->on_matched(*this); }
void LoggedRequest::on_done() noexcept { tracker->on_done(*this); }

void ReceiveTracker::start(LoggedRequest& request) {
  request.id = ++count;
  request.tracker = this;
  if (const std::optional<Rank> source = determinants_.recorded_source(request.id)) {
    request.was_cancelled = *source == DeterminantLog::cancelled;
    request.is_matched = request.is_recorded = !request.was_cancelled;
    if (request.is_matched) request.peer = *source;
  }
  unfinished_.push_back(request);
  submit(request);
}

void ReceiveTracker::submit(LoggedRequest& request) {
  if (request.was_cancelled || request.inner != nullptr) return;
  matchers_.at(request.context)
      .receive_watched(request.peer, request.status.tag, request.buffer, request, request.inner);
}

// The match is recorded now and not on completion, since it decides what later receives get. A
// named source needs no determinant, unless the send is synchronous: once the sender has its
// acknowledgement, no later incarnation may cancel the receive.
void ReceiveTracker::on_matched(LoggedRequest& request) noexcept {
  request.is_matched = true;
  request.peer = request.inner->status.source;
  const bool needs_determinant = request.status.source == any_source ||
                                 SequenceLabel::from(request.inner->label).is_synchronous;
  if (!needs_determinant || std::exchange(request.is_recorded, true)) return;
  try {
    determinants_.record_match(request.id, request.peer);
  } catch (const Error& error) {
    failure = error;
    matchers_.control().schedule();
  }
}

void ReceiveTracker::note_received(Rank peer, SequenceLabel sequence) noexcept try {
  Received& received = from[peer];
  add_number(is_in_prologue ? received.in_prologue : received.later, sequence.number);
  received.has_unreported = true;
  if (!sequence.is_synchronous) return;
  acks_due.emplace_back(peer, sequence.number);
  matchers_.control().schedule();
} catch (const Error& error) {
  failure = error;
  matchers_.control().schedule();
}

void ReceiveTracker::on_done(LoggedRequest& request) noexcept {
  const match::Receive& inner = *request.inner;
  Errc outcome = inner.error;
  if (outcome == success || outcome == Errc::truncated) {
    on_matched(request);
    note_received(request.peer, SequenceLabel::from(inner.label));
    request.status = {request.group->members().rank_of(request.peer), inner.status.tag,
                      inner.status.bytes};
    if (request.destination) outcome = request.unpack();
  }
  match::release(*std::exchange(request.inner, nullptr));
  if (!awaits_rejoin(outcome, request.peer)) request.finish(outcome);
}

void ReceiveTracker::withdraw(LoggedRequest& request) {
  request.hook.unlink();
  if (request.inner == nullptr) return;
  request.inner->watcher = nullptr;
  std::exchange(request.inner, nullptr)->give_up();
}

void ReceiveTracker::suspend() noexcept {
  acks_due.clear();
  for (Received& received : from) received.has_unreported = true;
  for (LoggedRequest& request : unfinished_) request.inner = nullptr;
}

// The senders resend in their original order, so each receive matches the same message again.
void ReceiveTracker::resume() {
  for (auto next = unfinished_.begin(); next != unfinished_.end();) submit(*next++);
}

void ReceiveTracker::make_final() {
  is_final_ = true;
  resume();
}

// The newest goes first, so that none gets a message that an older one requeues.
void ReceiveTracker::fail(Errc cause) {
  while (!unfinished_.empty()) {
    LoggedRequest& request = unfinished_.back();
    withdraw(request);
    request.finish(cause);
  }
}

}  // namespace oriel::recovery
