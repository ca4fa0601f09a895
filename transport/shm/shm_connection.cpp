// A ring connection's frames and its life.
#include "transport/shm/shm_connection.hpp"

#include "transport/transport.hpp"

namespace oriel::transport {

using drivers::shm::CellKind;
using drivers::shm::RingReader;

ShmConnection::ShmConnection(Transport& transport, const EndpointParams& params,
                             drivers::shm::Mesh& mesh, drivers::Slot slot)
    : Connection(transport, params, mesh.rank_at(slot)),
      in_(mesh.ring_from(slot)),
      out_(mesh.ring_to(slot)),
      notify_page_(mesh.notify_page(slot)),
      mesh_(mesh),
      slot_(slot),
      memory_(mesh.memory_of(slot)),
      may_lend_(mesh.options().cross_memory_attach) {
  mark_open(sizeof(FrameHeader) + drivers::shm::largest_frame);
  if (memory_.is_readable()) {
    in_.set_accepts_zero_copy(true);
  } else {
    memory_ = {};
  }
  // In place of a handshake: the peer opens its side, even if no frame follows.
  notify_page_.notify(mesh_.own_slot());
  notify_page_.doorbell().ring();
}

void ShmConnection::send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept {
  if (segment.bytes.empty()) [[likely]] {
    out_.publish(size);
  } else {
    out_.publish(size, segment.bytes);
    lent_.push_back({out_.written(), segment.owner, segment.bytes});
    ++transport().counters().frames_attached;
  }
  announce();
  --bulk_budget_;
}

void ShmConnection::announce() noexcept {
  if (!out_.is_watched()) [[unlikely]]
    notify_page_.notify(mesh_.own_slot());
  notify_page_.doorbell().ring();
  ++transport().counters().frames_sent;
}

// The usual case is one frame of small records. A connection that has ended admits none.
[[gnu::flatten]] bool ShmConnection::service() {
  if (!outbox().can_attach() || has_deferred_writers() || !lent_.empty() || closing_)
    return serve_fully();
  out_.publish(outbox().end_frame());
  announce();
  return false;
}

[[gnu::noinline]] bool ShmConnection::serve_fully() {
  bulk_budget_ = drivers::burst_size;
  if (error() == success) [[likely]]
    send_ready();
  return (has_unsent() || !lent_.empty() || closing_ || error() != success) && attend_to_rest();
}

// No frame says that the peer has made room or taken a loan, so every poll looks.
bool ShmConnection::attend_to_rest() {
  forget_returned_loans();
  if (closing_ && !has_unsent() && lent_.empty()) finish_closing();
  if (error() != success) {
    report_loss();
    return false;
  }
  if (!lent_.empty() && out_.is_refused(lent_.front().ticket)) {
    out_.bounce(lent_.front().ticket, lent_.front().bytes);
    announce();
  }
  out_.await_reader();
  return true;
}

std::size_t ShmConnection::receive() {
  out_.expect_frame();  // most are answered
  on_watched();
  std::size_t count = 0;
  for (; count < drivers::burst_size && has_frame() && error() == success; ++count) {
    const RingReader::Label label = in_.label();
    if (label.kind > CellKind::large || !label.is_sound()) [[unlikely]] {
      if (!receive_unusual(label)) break;
    } else if (!deliver(in_.frame(label), nullptr)) [[unlikely]] {
      reject_frame();
    }
    in_.pop(label);
  }
  if (count != 0 && in_.take_request_to_wake()) notify_page_.doorbell().ring();
  return count;
}

// Returns whether it is done with the frame.
bool ShmConnection::receive_unusual(RingReader::Label label) {
  if (label.kind == CellKind::end) {
    if (label.size != 0) mark_peer_left();
    fail(Errc::peer_lost);
    return false;
  }
  if (awaits_bounce_ && in_.bounce_buffer().empty()) {
    if (in_.remote_buffer().address == 0) fail(Errc::peer_lost);
    return false;
  }
  is_deferred_ = false;
  remote_buffer_size_ = in_.remote_buffer().size;
  const bool is_sound = label.is_sound() &&
                        remote_buffer_size_ <= drivers::shm::largest_remote_buffer &&
                        deliver(in_.frame(label), nullptr);
  remote_buffer_size_ = 0;
  if (!is_sound) reject_frame();
  awaits_bounce_ = is_deferred_;
  return is_sound && !is_deferred_;
}

void ShmConnection::on_watched() noexcept {
  if (std::exchange(attention_, Attention::busy) == Attention::fading) in_.set_watched(true);
}

bool ShmConnection::on_sweep() noexcept {
  if (error() != success) return false;
  if (attention_ == Attention::fading) return has_frame();
  if (attention_ == Attention::quiet) in_.set_watched(false);
  attention_ = attention_ == Attention::busy ? Attention::quiet : Attention::fading;
  return true;
}

void ShmConnection::close() noexcept {
  closing_ = true;
  wake();
}

// The peer's own segment holds what has been published, so a live peer has all but the loans, and
// there is no answer to wait for.
void ShmConnection::finish_closing() noexcept {
  if (error() != success) return;
  if (unconfirmed_message_frames() != 0 && mesh_.is_gone(slot_)) return check_liveness();
  outbox().waive();
  fail(Errc::peer_lost);
}

// A closing connection is served in every poll, and so gets every tick.
bool ShmConnection::on_tick(Time now) {
  if (!closing_ || error() != success) return false;
  const std::uint64_t from_first_loan = lent_.empty() ? 0 : next_ticket() - lent_.front().ticket;
  if (has_lingered(now, from_first_loan, true)) finish_closing();
  return false;
}

// What a dead peer published is delivered first, up to a loan that it can no longer serve.
void ShmConnection::check_liveness() noexcept {
  if (error() != success) return;
  const bool is_gone = mesh_.is_gone(slot_);
  if (has_frame() && !(awaits_bounce_ && in_.bounce_buffer().empty())) {
    transport().rings().watch(*this);
  } else if (is_gone) {
    fail(Errc::peer_lost);
  }
}

void ShmConnection::fail(Errc cause) noexcept {
  if (error() != success) return;
  forget_returned_loans();  // their cells may hold newer frames
  for (const Lent& lent : lent_) out_.move_remote_buffer(lent.ticket, nullptr);
  lent_.clear();
  mark_ended(cause);
  out_.end(closing_);
  announce();
}

}  // namespace oriel::transport
