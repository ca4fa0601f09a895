#include "transport/connection.hpp"

#include "transport/transport.hpp"

namespace oriel::transport {

Time Connection::now() const noexcept { return transport_.now(); }

void Connection::wake() noexcept { transport_.wake(*this); }

void Connection::schedule(DeferredWriter& writer) noexcept {
  if (!writer.scheduled.is_linked()) writers_.push_back(writer);
  wake();
}

// Round robin: the writer that went first goes last next time.
void Connection::pump_writers() {
  decltype(writers_) waiting;
  waiting.swap(writers_);
  DeferredWriter& first = waiting.front();
  while (!waiting.empty()) {
    DeferredWriter& writer = waiting.front();
    waiting.pop_front();
    writers_.push_back(writer);
    writer.pump();
  }
  if (!writers_.empty() && &writers_.front() == &first) {
    writers_.splice(writers_.end(), writers_, writers_.begin());
  }
}

void Connection::reject_frame() noexcept {
  ++transport_.counters().dropped_malformed;
  fail(Errc::protocol_violation);
}

std::uint64_t Connection::unconfirmed_message_frames() noexcept {
  if (error_ != success) return message_frames_lost_;
  return outbox_.undelivered_frames(Importance::message, unconfirmed_frames());
}

// Credit and replies are useful only to a peer that is polling, which takes them soon. A peer that
// has never answered may be long dead, so only the program's own messages are worth waiting for.
bool Connection::has_lingered(Time now, std::uint64_t unconfirmed, bool has_answered) noexcept {
  const Importance least = has_answered ? Importance::needed : Importance::message;
  if ((has_answered && has_deferred_writers()) ||
      outbox_.undelivered_frames(least, unconfirmed) != 0) {
    linger_until_ = Time::max();
    return false;
  }
  linger_until_ = std::min(linger_until_, now + std::chrono::seconds(1));
  return now >= linger_until_;
}

void Connection::mark_open(std::size_t max_payload) noexcept {
  error_ = success;
  frame_size_ = max_payload_ = static_cast<std::uint32_t>(max_payload);
  has_opened_ = true;
  has_peer_left_ = false;
  message_frames_lost_ = 0;
  linger_until_ = Time::max();
  params_.receiver.on_opened(*this);
}

// A job's ranks leave together, and a client leaves once it wants no more, so a message to either
// is moot after its orderly close. A server leaves when it likes: its close acknowledges all that
// reached it, and the client has lost the rest.
void Connection::mark_ended(Errc cause) noexcept {
  const bool is_moot = has_peer_left_ && params_.role != Role::client;
  message_frames_lost_ = is_moot ? 0 : unconfirmed_message_frames();
  error_ = cause;
  loss_unreported_ = true;
  frame_size_ = max_payload_ = least_max_payload;
  outbox_.clear();
  wake();
}

void Connection::report_loss() {
  if (std::exchange(loss_unreported_, false)) params_.receiver.on_lost(peer_, error_);
  writers_.clear();
  outbox_.clear();
}

void Connection::adopt_channels(Connection& predecessor) noexcept {
  predecessor.outbox_.clear();
  for (Channel& channel : predecessor.channels_) channel.connection_ = this;
  channels_.splice(channels_.end(), predecessor.channels_);
}

}  // namespace oriel::transport
