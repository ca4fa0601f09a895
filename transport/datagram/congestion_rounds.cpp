// A datagram connection in a shared network: it times one frame in each round trip.
#include "transport/datagram/datagram_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

// A few frames on a clear path cost nothing: none is timed, and none asks for an acknowledgement.
// A window that is smaller than the peer's credit must ask, since the peer would wait for more.
[[gnu::noinline]] void DatagramConnection::clock_frame() noexcept {
  constexpr std::size_t few = 4;
  const std::size_t flying = window_.flying() + 1;
  const std::size_t limit = congestion_.limit();
  congestion_.count_sent();
  round_.filled_window |= 2 * flying >= limit;
  if (!probe_ && (flying >= std::min(few, limit) || round_.has_loss)) {
    probe_ = {window_.next(), window_.in_flight() > sack_bits, transport().now()};
  } else if (limit >= peer_credit_ || 4 * flying < limit || 4 * ++unclocked_ < limit) {
    return;
  }
  unclocked_ = 0;
  request_acknowledgement();
}

void DatagramConnection::look_for_probe(const Probe& probe, const FrameHeader& header) noexcept {
  const Sequence bit = probe.sequence - header.acknowledged - 1;
  const bool is_reported = bit < sack_bits && ((header.sack >> bit) & 1) != 0;
  if (!is_reported && !window_.is_acknowledged(probe.sequence)) return;
  round_.is_late = (header.credit & was_away) != 0 || transport().back_at() > probe.sent_at ||
                   (probe.is_out_of_reach && round_.has_loss);
  if (!round_.is_late) round_.delay = transport().now() - probe.sent_at;
  round_.is_marked = (header.credit & ecn_echo) != 0;
  end_round();
}

void DatagramConnection::note_losses(std::size_t frames) noexcept {
  if (frames == 0 || !congestion_.is_on()) return;
  congestion_.count_lost(frames);
  round_.has_loss = true;
}

void DatagramConnection::end_round() noexcept {
  congestion_.on_round(std::exchange(round_, {}), transport().now());
  probe_.reset();
}

}  // namespace oriel::transport
