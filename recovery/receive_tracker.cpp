#include "recovery/receive_tracker.hpp"

#include "recovery/logged_group.hpp"

namespace oriel::recovery {

void LoggedRequest::on_matched() noexcept { receives->on_matched(*this); }
void LoggedRequest::on_done() noexcept { receives->on_done(*this); }

void ReceiveTracker::start(LoggedRequest& operation) {
  operation.id = ++count;
  operation.receives = this;
  if (const std::optional<Rank> fate = determinants_.fate_of(operation.id)) {
    operation.is_withheld = *fate == DeterminantLog::withdrawn;
    operation.is_matched = operation.is_recorded = !operation.is_withheld;
    if (operation.is_matched) operation.peer = *fate;
  }
  unfinished_.push_back(operation);
  submit(operation);
}

void ReceiveTracker::submit(LoggedRequest& operation) {
  if (operation.is_withheld || operation.inner != nullptr) return;
  matchers_.at(operation.context)
      .receive_watched(operation.peer, operation.status.tag, operation.landing, operation,
                       operation.inner);
}

// It is recorded now and not at the end, since what later receives get depends on it. A named
// source needs no record, unless it will hear of the match: then no later life may cancel it.
void ReceiveTracker::on_matched(LoggedRequest& operation) noexcept {
  operation.is_matched = true;
  operation.peer = operation.inner->status.source;
  const bool is_seen = operation.status.source == any_source ||
                       SequenceLabel::from(operation.inner->label).is_synchronous;
  if (!is_seen || std::exchange(operation.is_recorded, true)) return;
  try {
    determinants_.record_match(operation.id, operation.peer);
  } catch (const Error& error) {
    failure = error;
    matchers_.notices().schedule();
  }
}

void ReceiveTracker::on_done(LoggedRequest& operation) noexcept {
  const match::Receive& inner = *operation.inner;
  Errc outcome = inner.error;
  if (outcome == success || outcome == Errc::truncated) {
    on_matched(operation);
    const SequenceLabel stamp = SequenceLabel::from(inner.label);
    Received& received = from[operation.peer];
    (is_in_prologue ? received.in_prologue : received.later).add(stamp.number);
    received.has_news = true;
    if (stamp.is_synchronous) {
      receipts_due.emplace_back(operation.peer, stamp.number);
      matchers_.notices().schedule();
    }
    operation.status = {operation.circle->members().rank_of(operation.peer), inner.status.tag,
                        inner.status.bytes};
    if (operation.target) outcome = operation.unload();
  }
  match::release(*std::exchange(operation.inner, nullptr));
  if (!awaits_meeting(outcome, operation.peer)) operation.finish(outcome);
}

void ReceiveTracker::withdraw(LoggedRequest& operation) {
  operation.hook.unlink();
  if (operation.inner == nullptr) return;
  operation.inner->watcher = nullptr;
  std::exchange(operation.inner, nullptr)->give_up();
}

void ReceiveTracker::suspend() noexcept {
  receipts_due.clear();
  for (Received& received : from) received.has_news = true;
  for (LoggedRequest& operation : unfinished_) operation.inner = nullptr;
}

// The senders repeat what is lacking in their old order, so each gets the message that it had.
void ReceiveTracker::resume() {
  for (auto next = unfinished_.begin(); next != unfinished_.end();) submit(*next++);
}

void ReceiveTracker::make_final() {
  is_final_ = true;
  resume();
}

// The newest goes first, so that none gets a message that an older one puts back.
void ReceiveTracker::fail(Errc cause) {
  while (!unfinished_.empty()) {
    LoggedRequest& operation = unfinished_.back();
    withdraw(operation);
    operation.finish(cause);
  }
}

}  // namespace oriel::recovery
