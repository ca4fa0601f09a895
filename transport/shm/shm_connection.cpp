// Sending, receiving and closing on a pair of rings.
#include "transport/shm/shm_connection.hpp"

#include "transport/shm/shm_poller.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

using drivers::shm::CellKind;
using drivers::shm::RingReader;

ShmConnection::ShmConnection(Transport& transport, ShmPoller& poller, const EndpointParams& params,
                             drivers::shm::Mesh& mesh, drivers::Slot slot)
    : Connection(transport, params, mesh.rank_at(slot), *this, /*is_shm=*/true),
      in_(mesh.ring_from(slot)),
      out_(mesh.ring_to(slot)),
      notify_page_(mesh.notify_page(slot)),
      counters_(transport.counters()),
      poller_(poller),
      mesh_(mesh),
      slot_(slot),
      memory_(mesh.memory_of(slot)),
      allows_zero_copy_(mesh.options().cross_memory_attach) {
  reads_synchronously_ = true;
  mark_open(sizeof(FrameHeader) + drivers::shm::largest_frame);
  if (memory_.is_readable()) {
    in_.set_accepts_zero_copy(true);
  } else {
    memory_ = {};
  }
  // There is no handshake. This makes the peer open its side, even if no frame follows.
  notify_page_.notify(mesh_.own_slot());
  ring_doorbell();
  if (!mesh.has_ring_from(slot)) fail(Errc::out_of_memory);
}

ShmConnection::~ShmConnection() { poller_.forget(slot_); }

void ShmConnection::send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept {
  if (segment.bytes.empty()) [[likely]] {
    out_.publish(size);
  } else {
    out_.publish(size, segment.bytes);
    offered_.push_back({out_.written(), segment.owner, segment.bytes});
    ++counters_.frames_attached;
  }
  notify_peer();
  --bulk_budget_;
}

// The usual case is one frame of small records. An ended connection reserves no frame, so it
// takes the general path.
[[gnu::flatten]] bool ShmConnection::service() {
  if (!outbox().can_attach() || has_deferred_writers() || !offered_.empty() || is_closing())
    return service_general();
  out_.publish(outbox().end_frame());
  notify_peer();
  return false;
}

// No frame says that the peer has made room or read a buffer, so this asks for every poll while
// anything is pending.
[[gnu::noinline]] bool ShmConnection::service_general() {
  bulk_budget_ = drivers::burst_size;
  if (error() == success) [[likely]]
    send_ready();
  if (!has_unsent() && offered_.empty() && !is_closing() && error() == success) return false;
  drop_read_buffers();
  if (is_closing() && !has_unsent() && offered_.empty()) finish_closing();
  if (error() != success) {
    report_loss();
    return false;
  }
  if (!offered_.empty() && out_.is_refused(offered_.front().ticket)) {
    out_.bounce(offered_.front().ticket, offered_.front().bytes);
    notify_peer();
  }
  out_.await_reader();
  return true;
}

std::size_t ShmConnection::receive() {
  out_.expect_frame();  // most frames get a reply
  on_watched();
  std::size_t count = 0;
  for (; count < drivers::burst_size && has_frame() && error() == success; ++count) {
    const RingReader::Label label = in_.label();
    if (!label.is_plain()) [[unlikely]] {
      if (!receive_special(label)) break;
    } else if (!deliver(in_.frame(label), nullptr)) [[unlikely]] {
      reject_frame();
    }
    in_.pop(label);
  }
  if (count != 0 && in_.take_request_to_wake()) ring_doorbell();
  return count;
}

// Handles an end, a remote buffer or a corrupt label. Returns whether the cell may be popped.
bool ShmConnection::receive_special(RingReader::Label label) {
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
  const std::uint64_t size = in_.remote_buffer().size;
  remote_buffer_size_ = static_cast<std::uint32_t>(size);
  const bool is_valid = label.is_sound() && size <= drivers::shm::largest_remote_buffer &&
                        deliver(in_.frame(label), nullptr);
  remote_buffer_size_ = 0;
  if (!is_valid) reject_frame();
  awaits_bounce_ = is_deferred_;
  return is_valid && !is_deferred_;
}

bool ShmConnection::on_sweep() noexcept {
  if (error() != success) return false;
  if (activity_ == Activity::unwatched) return has_frame();
  if (activity_ == Activity::quiet) in_.set_watched(false);
  activity_ = activity_ == Activity::busy ? Activity::quiet : Activity::unwatched;
  return true;
}

// Published frames outlast their writer, so a live peer has everything but the remote
// buffers, and there is no acknowledgement to wait for.
void ShmConnection::finish_closing() noexcept {
  if (error() != success) return;
  if (unconfirmed_message_frames() != 0 && mesh_.is_gone(slot_)) return check_liveness();
  outbox().waive();
  fail(Errc::peer_lost);
}

// A closing connection is served in every poll, and so gets every tick.
bool ShmConnection::on_tick(Time now) {
  if (!is_closing() || error() != success) return false;
  const std::uint64_t unconfirmed =
      offered_.empty() ? 0 : out_.written() + 1 - offered_.front().ticket;
  if (has_lingered(now, unconfirmed, true)) finish_closing();
  return false;
}

// What a dead peer published is delivered first, up to a remote buffer that cannot be read.
void ShmConnection::check_liveness() noexcept {
  if (error() != success) return;
  const bool is_gone = mesh_.is_gone(slot_);
  if (has_frame() && !(awaits_bounce_ && in_.bounce_buffer().empty())) {
    poller_.watch(*this);
  } else if (is_gone) {
    fail(Errc::peer_lost);
  }
}

void ShmConnection::fail(Errc cause) noexcept {
  if (error() != success) return;
  drop_read_buffers();  // their cells may hold newer frames
  for (const Offered& offered : offered_) out_.move_remote_buffer(offered.ticket, nullptr);
  offered_.clear();
  mark_ended(cause);
  out_.end(is_closing());
  notify_peer();
}

}  // namespace oriel::transport
