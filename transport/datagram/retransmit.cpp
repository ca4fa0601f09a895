// How a datagram connection retransmits. A SACK leads here from `on_ack`. The reordering window and
// the RTO do from `on_tick`, which is with the other timers in datagram_connection.cpp.
#include <utility>

#include "transport/datagram/datagram_connection.hpp"
#include "transport/datagram/datagram_poller.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

using pools::Fragment;
using pools::FragmentPool;
using pools::FragmentPtr;

[[gnu::noinline]] void DatagramConnection::on_sack(const Fragment& frame) {
  const FrameHeader& header = header_of(frame);
  const std::size_t body = frame.size() - sizeof header;
  const std::span blocks(reinterpret_cast<const SackBlock*>(&header + 1),
                         header.kind == FrameKind::acknowledgement ? body / sizeof(SackBlock) : 0);
  const LossRecovery::Findings findings = recovery_.on_ack(header, blocks, transport().now());
  start_congestion_control();
  if (congestion_) {
    congestion_->on_findings(findings, window(), transport().now());
    congestion_->on_ack(header, recovery_, poller_.resumed_at(), transport().now());
  }
  retransmit_lost();
}

void DatagramConnection::retransmit_lost(std::size_t at_least) {
  const auto has_room = [this] {
    return window().in_flight() < limit() && (!congestion_ || congestion_->tokens() > 0);
  };
  for (std::size_t count = 0; window().has_lost() && (count < at_least || has_room()); ++count) {
    retransmit(recovery_.next_lost());
  }
}

// Always a copy: the port may still hold the original, and may still hold this one after an ACK has
// given the attached memory back to the user. An empty pool is treated as one more loss.
void DatagramConnection::retransmit(SentFrame& sent) {
  const Time now = transport().now();
  const RailScheduler* scheduler = rails_.scheduler();
  const Rail rail = scheduler != nullptr ? scheduler->prefer(other_rail(sent.rail)) : 0;
  recovery_.on_retransmitted(sent, rail, now);
  if (congestion_) congestion_->on_retransmitted(sent.sequence, now);
  if (probes_mtu_) mtu_.on_lost(sent.size(), now);
  if (sent.size() > frame_size()) {
    send_in_pieces(sent, is_retransmission);
  } else if (FragmentPtr frame = transport().pool().take_copy(sent.own_bytes(), sent.attached())) {
    transmit(std::move(frame), rail, FrameKind::urgent_data, sent.sequence, is_retransmission);
  }
  ++transport().counters().frames_resent;
  ++frames_resent_;
}

void DatagramConnection::send_in_pieces(const SentFrame& sent, std::uint8_t flags) noexcept {
  FragmentPool& pool = transport().pool();
  const FragmentPtr whole = pool.take_copy(sent.own_bytes(), sent.attached());
  if (!whole) return;
  Bytes rest = whole->bytes().subspan(sizeof(FrameHeader));
  struct {
    FrameHeader frame;
    Piece piece;
  } headers{{}, {static_cast<std::uint16_t>(rest.size()), 0}};
  for (; !rest.empty(); ++headers.piece.index) {
    const Bytes part = rest.first(std::min(rest.size(), Piece::capacity));
    FragmentPtr piece = pool.take_copy(bytes_of(headers), part);
    if (!piece) return;
    transmit(std::move(piece), sent.rail, FrameKind::piece, sent.sequence, flags);
    rest = rest.subspan(part.size());
  }
}

}  // namespace oriel::transport
