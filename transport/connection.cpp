#include "transport/connection.hpp"

#include "transport/transport.hpp"

namespace oriel::transport {

void Connection::wake() noexcept { transport_.wake(*this); }

void Connection::schedule(DeferredWriter& source) noexcept {
  if (!source.scheduled.is_linked()) sources_.push_back(source);
  wake();
}

// The source that went first goes last next time.
void Connection::pump_sources() {
  decltype(sources_) waiting;
  waiting.swap(sources_);
  DeferredWriter& first = waiting.front();
  while (!waiting.empty()) {
    DeferredWriter& source = waiting.front();
    waiting.pop_front();
    sources_.push_back(source);
    source.pump();
  }
  if (!sources_.empty() && &sources_.front() == &first) {
    sources_.splice(sources_.end(), sources_, sources_.begin());
  }
}

void Connection::reject_frame() noexcept {
  ++transport_.counters().dropped_malformed;
  fail(Errc::protocol_violation);
}

std::uint64_t Connection::unconfirmed_message_frames() noexcept {
  if (error_ != success) return message_frames_lost_;
  return outbox_.frames_in_doubt(Importance::message, unconfirmed_frames());
}

// Credit and replies are of use only to a peer that is polling, and so takes them soon. One that
// has never answered may be long dead, so only the program's own messages are worth that wait.
bool Connection::has_lingered(Time now, std::uint64_t unconfirmed, bool has_answered) noexcept {
  const Importance least = has_answered ? Importance::needed : Importance::message;
  if ((has_answered && has_deferred_writers()) ||
      outbox_.frames_in_doubt(least, unconfirmed) != 0) {
    linger_until_ = Time::max();
    return false;
  }
  linger_until_ = std::min(linger_until_, now + std::chrono::seconds(1));
  return now >= linger_until_;
}

void Connection::mark_ended(Errc cause) noexcept {
  message_frames_lost_ = has_peer_left_ ? 0 : unconfirmed_message_frames();
  error_ = cause;
  loss_unreported_ = true;
  max_payload_ = least_max_payload;
  outbox_.clear();
  wake();
}

// Whatever has been written since the end is for nobody.
void Connection::report_loss() {
  if (std::exchange(loss_unreported_, false)) params_.receiver.on_lost(peer_, error_);
  sources_.clear();
  outbox_.clear();
}

}  // namespace oriel::transport
