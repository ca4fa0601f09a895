#include "transport/relay/relay_connection.hpp"

#include "transport/transport.hpp"

namespace oriel::transport {

void RelayConnection::connect() noexcept {
  if (std::exchange(has_asked_, true)) return;
  relay_.error() == success ? relay_.post(note(RelayOp::connect)) : end(relay_.error());
}

std::byte* RelayConnection::reserve_frame() noexcept {
  return credit_ != 0 && relay_.has_room() ? building_.data() : nullptr;
}

void RelayConnection::send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept {
  relay_.send_frame(note(RelayOp::frame), std::span(building_).first(size), segment);
  --credit_;
  --bulk_budget_;
  ++frames_sent_;
  ++transport().counters().frames_sent;
}

// No note says that the ring has room again, or that a loan is back, so every poll looks.
bool RelayConnection::service() {
  if (error() != success) [[unlikely]] {
    report_loss();
    return false;
  }
  bulk_budget_ = drivers::burst_size;
  send_ready();
  if (has_unsent() || error() != success) return true;
  if (closing_ && !std::exchange(has_posted_close_, true)) relay_.post(note(RelayOp::close));
  return false;
}

// The dataplane cannot tell the program's frames apart, and would go on resending any of them.
bool RelayConnection::on_tick(Time now) {
  if (closing_ && error() == success && has_lingered(now, unconfirmed_frames(), has_opened())) {
    relay_.take_back_from(peer());
    relay_.post(note(RelayOp::close, 1));
    end(Errc::peer_lost);
  }
  return closing_ && error() == success;
}

void RelayConnection::on_note(const RelayHeader& header, Bytes body) {
  if (header.kind == RelayOp::run) [[likely]] {
    ++frames_received_;
    if (error() == success && !deliver(body, nullptr)) reject_frame();
  } else if (header.kind == RelayOp::opened) {
    if (error() != success) report_loss();
    has_asked_ = true;
    generation_ = header.generation;
    credit_ = relay_window;
    sent_before_life_ = frames_sent_;
    delivered_ = 0;
    mark_open(*take<Le16>(body));
    building_.resize(max_payload());
    wake();
  } else if (error() == success) {
    on_news(header, body);
  }
}

void RelayConnection::on_news(const RelayHeader& header, Bytes body) noexcept {
  if (header.kind == RelayOp::credit) {
    credit_ += header.detail;
  } else if (header.kind == RelayOp::delivered) {
    delivered_ = *take<Le64>(body);
  } else if (header.kind == RelayOp::left) {
    mark_peer_left();
  } else {
    end(static_cast<Errc>(header.detail));
  }
}

bool RelayConnection::post_buffer(const Flow& flow, std::uint64_t position, MutableBytes to) {
  const auto offset = to.size() > eager_limit / 8 ? relay_.arena().offset_of(to) : std::nullopt;
  if (offset)
    relay_.post(note(RelayOp::post_buffer), {}, PostedBuffer{flow, position, *offset, to.size()});
  return offset.has_value();
}

void RelayConnection::revoke_buffers(const Flow& flow) noexcept {
  relay_.begin_recall();
  relay_.post(note(RelayOp::revoke_buffers), {}, flow);
}

void RelayConnection::close() noexcept {
  closing_ = true;
  wake();
}

void RelayConnection::fail(Errc cause) noexcept {
  if (error() != success) return;
  relay_.take_back_from(peer());
  relay_.begin_recall();
  relay_.post(note(RelayOp::fail, static_cast<std::uint8_t>(cause)));
  end(cause);
}

void RelayConnection::vacate() noexcept {
  has_asked_ = true;
  mark_vacant();
}

void RelayConnection::end(Errc cause) noexcept {
  relay_.forget_loans_to(peer());
  credit_ = 0;
  closing_ = has_posted_close_ = false;
  mark_ended(cause);
}

ConnectionStats RelayConnection::stats() const noexcept {
  return {.frames_sent = frames_sent_, .frames_received = frames_received_};
}

}  // namespace oriel::transport
