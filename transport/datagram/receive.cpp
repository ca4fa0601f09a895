// A datagram connection's receiving side: acknowledgements, and each frame once and in order.
#include "transport/datagram/datagram_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {
namespace {

const FrameHeader& header_of(const pools::Fragment& frame) {
  return *reinterpret_cast<const FrameHeader*>(frame.data());
}

}  // namespace

void DatagramConnection::on_frame(pools::FragmentPtr frame, const drivers::Driver& from) {
  const Rail rail = &from == ways_[1].driver ? 1 : 0;
  const FrameHeader& header = header_of(*frame);
  const FrameKind kind = header.kind;
  if (kind >= FrameKind::close || state_ != State::open) [[unlikely]]
    return on_end(header, rail);
  confirm();
  has_heard_ = true;
  keepalive_.hear(transport().now());
  bounces_ = {};
  wake();
  if (congestion_.is_on()) has_met_congestion_ |= frame->is_marked;
  on_acknowledgement(header);
  if (kind <= FrameKind::urgent_data) {
    answer_rail_ = rail;
    has_met_resend_ |= (header.credit & is_retransmission) != 0;
    on_data(std::move(frame));
  } else if (kind != FrameKind::acknowledgement) {
    on_ping_or_pong(header, rail);
  }
}

void DatagramConnection::on_acknowledgement(const FrameHeader& header) noexcept {
  if (!window_.expects(header.acknowledged)) return;
  peer_credit_ = header.credit & credit_mask;
  if (window_.acknowledge(header.acknowledged)) {
    resend_at_.reset();
    give_up_at_.reset();
    // A longer timeout stays until a frame gets through without a resend, or something shows that
    // frames are lost and not late: a gap, or that it took a resend to bring this answer. Otherwise
    // a longer round trip could never be measured.
    if ((header.credit & acks_retransmission) != 0) timeouts_ = 0;
    if (measured_frame_ && window_.is_acknowledged(*measured_frame_)) {
      timeouts_ = 0;
      round_trip_.measure(transport().now() - measured_since_);
      measured_frame_.reset();
    }
  }
  if (header.sack != 0) [[unlikely]] {
    timeouts_ = 0;
    note_losses(window_.on_sack(header.sack));
  }
  if (probe_) look_for_probe(*probe_, header);
  if (window_.has_lost()) [[unlikely]]
    resend_lost();
}

void DatagramConnection::on_data(pools::FragmentPtr frame) {
  const Sequence sequence = header_of(*frame).sequence;
  if (sequence != reorder_.expected() || backpressure_ == Backpressure::stop) [[unlikely]] {
    return on_out_of_turn(sequence, std::move(frame));
  }
  const bool fills_gap = !reorder_.empty();
  do {
    // Counted first, so that a reply acknowledges the frame that asked for it.
    pools::FragmentPtr next = reorder_.advance();
    ++frames_received_;
    const bool urgent = fills_gap || header_of(*frame).kind == FrameKind::urgent_data ||
                        ++unacknowledged_ >= wire_.receive_frames / 4;
    owed_ = urgent ? Owed::now : std::max(owed_, Owed::soon);
    if (!deliver(frame->bytes().subspan(sizeof(FrameHeader)), frame.get())) [[unlikely]]
      return reject_frame();
    frame = std::move(next);
  } while (frame && state_ == State::open);
}

// A credit of one still lets the peer's resends find out when there is room again.
void DatagramConnection::set_backpressure(Backpressure backpressure) noexcept {
  if (std::exchange(backpressure_, backpressure) == backpressure) return;
  credit_ =
      static_cast<std::uint16_t>(backpressure == Backpressure::none ? wire_.receive_frames : 1);
  if (state_ != State::open) return;
  owed_ = Owed::now;
  wake();
}

void DatagramConnection::on_out_of_turn(Sequence sequence, pools::FragmentPtr frame) noexcept {
  Counters& counters = transport().counters();
  owed_ = Owed::now;
  if (precedes(sequence, reorder_.expected())) {
    ++counters.dropped_duplicate;
  } else if (sequence - reorder_.expected() >= wire_.receive_frames) {
    ++counters.dropped_malformed;
  } else if (!transport().can_buffer_out_of_order() || backpressure_ == Backpressure::stop) {
    ++counters.dropped_no_room;  // the frame that is missing must find room
  } else {
    ++(reorder_.insert(sequence, std::move(frame)) ? counters.frames_reordered
                                                   : counters.dropped_duplicate);
  }
}

}  // namespace oriel::transport
