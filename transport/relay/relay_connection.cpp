#include "transport/relay/relay_connection.hpp"

#include "transport/relay/relay_poller.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

RelayConnection::~RelayConnection() { poller_.forget(peer()); }

void RelayConnection::connect() noexcept {
  if (std::exchange(has_connected_, true)) return;
  relay_.error() == success ? relay_.post(command(RelayOp::connect)) : end(relay_.error());
}

void RelayConnection::send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept {
  if (relay_.send_frame(command(RelayOp::frame), std::span(building_).first(size), segment)) {
    ++transport().counters().frames_attached;
  }
  --credit_;
  --bulk_budget_;
  ++frames_sent_;
  ++transport().counters().frames_sent;
}

bool RelayConnection::is_released(Ticket ticket) noexcept {
  if (!relay_.is_released(ticket)) return false;
  transport().note_progress();
  return true;
}

// No completion says that the ring has room again, or that a segment has been read, so this asks
// for every poll while anything is unsent.
bool RelayConnection::service() {
  if (error() != success) [[unlikely]] {
    report_loss();
    return false;
  }
  bulk_budget_ = drivers::burst_size;
  send_ready();
  if (has_unsent() || error() != success) return true;
  if (is_closing() && !std::exchange(has_posted_close_, true)) relay_.post(command(RelayOp::close));
  return false;
}

// The dataplane cannot tell which frames are expendable, so the program decides when to stop
// retransmitting them.
bool RelayConnection::on_tick(Time now) {
  if (is_closing() && error() == success && has_lingered(now, unconfirmed_frames(), has_opened())) {
    relay_.copy_in_segments_for(peer());
    relay_.post(command(RelayOp::close, 1));
    end(Errc::peer_lost);
  }
  return is_closing() && error() == success;
}

void RelayConnection::on_completion(const RelayHeader& header, Bytes body) {
  if (header.kind == RelayOp::opened) return on_opened(header, body);
  if (error() != success) return;
  if (header.kind == RelayOp::run) [[likely]] {
    ++frames_received_;
    if (!deliver(body, nullptr)) reject_frame();
  } else if (header.kind == RelayOp::credit) {
    credit_ += header.detail;
    set_frame_size(*take<Le16>(body));
  } else if (header.kind == RelayOp::delivered) {
    const Delivery& delivery = *take<Delivery>(body);
    delivered_ = delivery.frames;
    least_round_trip_ = Duration(delivery.least_round_trip.value());
  } else if (header.kind == RelayOp::left) {
    mark_peer_left();
  } else {
    end(static_cast<Errc>(header.detail));
  }
}

void RelayConnection::on_opened(const RelayHeader& header, Bytes body) {
  if (error() != success) report_loss();
  has_connected_ = true;
  generation_ = header.generation;
  credit_ = relay_window;
  sent_before_open_ = frames_sent_;
  delivered_ = 0;
  mark_open(*take<Le16>(body));
  building_.resize(max_payload());
  wake();
}

bool RelayConnection::post_buffer(const Flow& flow, std::uint64_t position, MutableBytes to) {
  const auto offset = to.size() > eager_limit / 8 ? relay_.arena().offset_of(to) : std::nullopt;
  if (offset)
    relay_.post(command(RelayOp::post_buffer), {},
                PostedBuffer{flow, position, *offset, to.size()});
  return offset.has_value();
}

void RelayConnection::revoke_buffers(const Flow& flow) noexcept {
  relay_.begin_revocation();
  relay_.post(command(RelayOp::revoke_buffers), {}, flow);
}

void RelayConnection::fail(Errc cause) noexcept {
  if (error() != success) return;
  relay_.copy_in_segments_for(peer());
  relay_.begin_revocation();
  relay_.post(command(RelayOp::fail, static_cast<std::uint8_t>(cause)));
  end(cause);
}

void RelayConnection::end(Errc cause) noexcept {
  relay_.drop_segments_for(peer());
  credit_ = 0;
  has_posted_close_ = false;
  mark_ended(cause);
}

}  // namespace oriel::transport
