// How a datagram connection checks a frame, takes its ACK and delivers it in order.
#include <utility>

#include "transport/datagram/datagram_connection.hpp"
#include "transport/datagram/datagram_poller.hpp"
#include "transport/datagram/padding.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

using pools::Fragment;
using pools::FragmentPool;
using pools::FragmentPtr;

bool DatagramConnection::unprotect(Fragment& frame, drivers::Driver& from) noexcept {
  using Verdict = PacketProtection::Verdict;
  const Verdict verdict = protection_.unprotect(header_of(frame), body_of(frame));
  if (verdict != Verdict::authentic) [[unlikely]] {
    Counters& counters = transport().counters();
    ++(verdict == Verdict::replayed ? counters.dropped_duplicate : counters.dropped_corrupt);
    return false;
  }
  if (captures_plaintext_) [[unlikely]]
    capture(from, drivers::Direction::in, header_of(frame), {body_of(frame), {}});
  return true;
}

[[gnu::always_inline]] inline void DatagramConnection::on_ack(const Fragment& frame) {
  const FrameHeader& header = header_of(frame);
  if (!window().is_valid_ack(header.acknowledged)) return;
  peer_credit_ = header.credit;
  peer_buffer_share_ = header.buffer_share;
  if (recovery_.is_recovering() ||
      (header.kind == FrameKind::acknowledgement && frame.size() != sizeof header)) [[unlikely]] {
    return on_sack(frame);
  }
  recovery_.on_plain_ack(header, transport().now());
  if (congestion_) congestion_->on_ack(header, recovery_, poller_.resumed_at(), transport().now());
}

void DatagramConnection::on_frame(FragmentPtr frame, const drivers::Driver& from) {
  const Rail rail = rails_.rail_of(from);
  const FrameHeader& header = header_of(*frame);
  const FrameKind kind = header.kind;
  if (kind >= FrameKind::close || state() != State::open) [[unlikely]]
    return on_close(header, rail);
  confirm_handshake();
  liveness_.on_frame(transport().now());
  wake();
  if (is_shared_) acks_.on_ecn(frame->is_marked);
  on_ack(*frame);
  if (kind <= FrameKind::urgent_data) [[likely]] {
    on_data(std::move(frame), rail);
  } else if (kind != FrameKind::acknowledgement) {
    on_control(std::move(frame), rail);
  }
}

[[gnu::always_inline]] inline void DatagramConnection::on_data(FragmentPtr frame, Rail rail) {
  const FrameHeader& header = header_of(*frame);
  if (header.kind != FrameKind::data && is_shared_) {  // only a bulk sender asks for ACKs often
    SenderCount& senders = poller_.bulk_senders();
    senders.on_bulk_frame(counted_as_sender_);
    acks_.set_buffer_share(senders.share_of(acks_.buffer_frames()));
  }
  if (acks_.on_data(header, rail)) [[likely]]
    return deliver_in_order(std::move(frame));
  on_out_of_order(std::move(frame));
}

// When the pool is short, its last fragments are left for the frames that are missing, and before
// that for the peers whose gaps are small.
[[gnu::noinline]] void DatagramConnection::on_out_of_order(FragmentPtr frame) {
  const Sequence sequence = header_of(*frame).sequence;
  const FragmentPool& pool = transport().pool();
  const bool can_buffer = transport().can_buffer_out_of_order() &&
                          (sequence - acks_.expected() < acks_.buffer_frames() ||
                           pool.available() > pool.capacity() / 8);
  acks_.on_out_of_order(sequence, std::move(frame), can_buffer, transport().counters());
}

[[gnu::noinline]] void DatagramConnection::on_control(FragmentPtr frame, Rail rail) {
  const FrameHeader& header = header_of(*frame);
  if (is_keepalive(header.kind)) transport().count_keepalive();
  if (header.kind == FrameKind::piece) {
    on_piece(std::move(frame), rail);
  } else if (header.kind == FrameKind::mtu_probe) {
    send_control(rail, FrameKind::mtu_probe_ack, header.sequence);
  } else if (header.kind == FrameKind::mtu_probe_ack) {
    mtu_.on_answer(header.sequence, rail, transport().now());
  } else if (header.kind == FrameKind::ping) {
    send_control(rail, FrameKind::pong, header.sequence);
  } else if (RailScheduler* scheduler = rails_.scheduler()) {
    scheduler->on_pong(rail, header.sequence);
  }
}

// A piece of a frame that has been delivered counts as a duplicate of that frame.
void DatagramConnection::on_piece(FragmentPtr frame, Rail rail) {
  const FrameHeader& header = header_of(*frame);
  const Bytes body = frame->bytes().subspan(sizeof header);
  if (!Reassembly::is_valid(body, max_payload())) return reject_frame();
  if (!precedes(header.sequence, acks_.expected())) {
    const bool is_next = header.sequence == acks_.expected();
    if (!is_next && !transport().can_buffer_out_of_order()) return;
    frame = reassembly_.add(header, body, transport().pool());
    if (!frame) return;
  }
  header_of(*frame).kind = FrameKind::urgent_data;
  on_data(std::move(frame), rail);
}

// Delivers the expected frame, and then those that were buffered behind it.
[[gnu::always_inline]] inline void DatagramConnection::deliver_in_order(FragmentPtr frame) {
  const bool fills_gap = acks_.has_gap();
  do {
    // Counted before it is delivered, so that a reply carries the ACK of its request.
    FragmentPtr next =
        acks_.on_delivered(fills_gap || header_of(*frame).kind == FrameKind::urgent_data);
    ++frames_received_;
    if (!deliver(without_padding(body_of(*frame)), frame.get())) [[unlikely]]
      return reject_frame();
    frame = std::move(next);
  } while (frame && state() == State::open);
}

void DatagramConnection::set_backpressure(Backpressure backpressure) noexcept {
  if (!acks_.set_backpressure(backpressure) || state() != State::open) return;
  acks_.ack_now();  // a window update
  wake();
}

}  // namespace oriel::transport
