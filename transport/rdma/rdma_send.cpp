// An RDMA connection's sending side, and its closing.
#include "transport/rdma/rdma_connection.hpp"
#include "transport/rdma/rdma_poller.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

RdmaConnection::RdmaConnection(Transport& transport, RdmaPoller& poller,
                               const EndpointParams& params, drivers::rdma::Link& link,
                               Responder responder)
    : Connection(transport, params, link.peer(), *this),
      poller_(poller),
      link_(link),
      first_contact_timeout_(responder == Responder::engine ? params.first_contact_timeout()
                                                            : Duration()),
      offered_(link.device()),
      reader_(link) {
  static_assert(sizeof(Footer) <= sizeof(FrameHeader), "the footer takes the header's room");
  mark_open(drivers::rdma::largest_frame);
  keepalive_.hear(transport.now());
  link.mark_ready();  // it may have failed already
}

RdmaConnection::~RdmaConnection() {
  release_ring();
  poller_.forget(peer());
}

// Control frames need less room in the send queue than this, and leave some, so they cannot take
// the place of a frame that has been reserved.
std::byte* RdmaConnection::reserve_frame() noexcept {
  if (!link_.is_open() || next_ - acknowledged_ >= window || !link_.frames.has_room(8)) {
    return nullptr;
  }
  building_ = transport().pool().take_max(pools::Purpose::data);
  return building_ ? building_->data() : nullptr;
}

void RdmaConnection::send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept {
  ++frames_sent_;
  --bulk_budget_;
  if (segment.bytes.empty()) [[likely]]
    return post(std::move(building_), size, RdmaFrame::runs);
  write(building_->data() + size, offered_.offer(next_, segment));
  post(std::move(building_), size + sizeof(RemoteBufferDescriptor), RdmaFrame::remote_buffer);
  ++transport().counters().frames_attached;
}

// Memory that cannot be pinned is copied.
BulkTransfer::Plan RdmaConnection::plan(Bytes rest, std::size_t /*sent*/,
                                        bool allows_remote_read) noexcept {
  if (!allows_remote_read || rest.size() <= eager_limit) return {};
  if (offered_.is_full()) return {Method::remote_read, 0};
  const std::size_t size = offered_.prepare(rest);
  return {size != 0 ? Method::remote_read : Method::copy_rest, size};
}

// Control frames ignore the window, so one may have taken this frame's credit meanwhile.
void RdmaConnection::post(pools::FragmentPtr frame, std::size_t size, RdmaFrame kind) noexcept {
  write(frame->data() + size,
        Footer{next_, expected_, static_cast<std::uint16_t>(size), wire_version, kind});
  frame->resize(size + sizeof(Footer));
  if (remote_ring_ && kind == RdmaFrame::runs && frame->size() <= pools::EagerRing::slot_size &&
      next_ - acknowledged_ < window) {
    const std::size_t offset = pools::EagerRing::offset_of(next_, frame->size());
    link_.frames.write(std::move(frame), *remote_ring_ + offset);
  } else {
    link_.frames.send(std::move(frame));
  }
  if (kind != RdmaFrame::acknowledgement) ++next_;
  reported_ = expected_;
  owes_acknowledgement_ = false;
  has_sent_ = true;
  ++transport().counters().frames_sent;
}

bool RdmaConnection::post_control(RdmaFrame kind, Bytes body) noexcept {
  if (!link_.is_open() || !link_.frames.has_room(4)) return false;
  pools::FragmentPtr frame = transport().pool().take_copy(body);
  if (!frame) return false;
  post(std::move(frame), body.size(), kind);
  return true;
}

// Returns whether all have been posted.
bool RdmaConnection::post_pending_control() noexcept {
  if (owes_ring_return_ && post_control(RdmaFrame::ring_return)) owes_ring_return_ = false;
  if (ring_control_) {
    const WirePlace place = WirePlace::of(poller_.address_of(*ring_));
    if (post_control(*ring_control_, std::as_bytes(std::span(&place, 1)))) ring_control_.reset();
  }
  if (owes_acknowledgement_) post_control(RdmaFrame::acknowledgement);
  return !owes_ring_return_ && !ring_control_ && !owes_acknowledgement_;
}

bool RdmaConnection::service() {
  if (error() != success) [[unlikely]] {
    report_loss();
    return false;
  }
  bulk_budget_ = drivers::burst_size;
  send_ready();
  const bool is_settled = post_pending_control() && !has_unsent();
  if (!is_closing()) [[likely]]
    return !is_settled || error() != success;

  // Once the peer's device has the `close` frame, it has everything.
  if (has_sent_close_ ? link_.frames.is_drained() : is_settled && !link_.is_open()) {
    note_drained();
    if (link_.error() == success) fail(Errc::peer_lost);
  } else if (!has_sent_close_ && is_settled && post_control(RdmaFrame::close)) {
    has_sent_close_ = true;
    link_.frames.probe();
  }
  return true;
}

// A failed link has an empty queue too, which proves nothing.
void RdmaConnection::note_drained() noexcept {
  if (link_.is_open() && link_.frames.is_drained()) frames_drained_ = frames_sent_;
}

// The peer acknowledges only now and then, so completions of the sends count as well.
std::uint64_t RdmaConnection::unconfirmed_frames() noexcept {
  return std::min<std::uint64_t>(next_ - acknowledged_, frames_sent_ - frames_drained_);
}

// The link repeats its handshake by itself, so the keepalive only times it out.
bool RdmaConnection::on_tick(Time now) {
  if (is_closing() && error() == success &&
      has_lingered(now, unconfirmed_frames(), link_.is_open()))
    fail(Errc::peer_lost);
  if (link_.is_open() || error() != success) return false;
  if (keepalive_.on_tick(now, first_contact_timeout_) == Keepalive::Step::give_up) {
    fail(Errc::peer_unreachable);
  }
  return keepalive_.is_on();
}

// The peer's device answers a probe for as long as its process lives, stopped or not.
void RdmaConnection::check_liveness() noexcept {
  if (!link_.is_open()) {
    const bool is_watched = error() == success && first_contact_timeout_ != Duration();
    if (is_watched && keepalive_.begin_if_due(transport().now(), first_contact_timeout_)) wake();
    return;
  }
  note_drained();
  if (!std::exchange(has_sent_, false) && link_.frames.has_room(8)) link_.frames.probe();
  if (can_revoke_ring() && (small_frame_rate_ == 0 || poller_.needs_ring_back(small_frame_rate_)))
    revoke_ring();
  small_frame_rate_ /= 2;
}

void RdmaConnection::revoke_ring() noexcept {
  if (!can_revoke_ring()) return;
  has_revoked_ring_ = true;
  small_frame_rate_ = 0;
  ring_control_ = RdmaFrame::ring_revoke;
  wake();
}

void RdmaConnection::fail(Errc cause) noexcept {
  if (error() != success) return;
  link_.fail(cause);
  mark_ended(cause);
  building_.reset();
  offered_.clear();
  reader_.cancel();
}

}  // namespace oriel::transport
