#include "transport/datagram/send_window.hpp"

#include <bit>

namespace oriel::transport {

std::array<std::size_t, 2> SendWindow::in_flight_by_rail() const noexcept {
  std::array<std::size_t, 2> counts{};
  for (const SentFrame* frame = first(); frame != nullptr; frame = after(*frame)) {
    if (frame->status == Status::in_flight) ++counts[frame->rail];
  }
  return counts;
}

// Fast retransmit, with QUIC's packet threshold: a frame is lost once the third frame sent after
// it, or a later one, has arrived. Only frames on its own rail count, since rails differ in delay.
std::size_t SendWindow::on_sack(std::uint64_t sack) noexcept {
  constexpr Sequence tolerated_reordering = 2;
  const auto span = static_cast<Sequence>(std::bit_width(sack));
  std::array largest_sacked{oldest_, oldest_};  // by rail
  for (SentFrame* frame = first(); frame != nullptr && frame->sequence - oldest_ <= span;
       frame = after(*frame)) {
    if (!is_sacked(frame->sequence, oldest_, sack)) continue;
    set_status(*frame, Status::sacked);
    largest_sacked[frame->rail] = frame->sequence;
  }
  std::size_t newly_lost = 0;
  for (SentFrame* frame = first(); frame != nullptr && frame->sequence - oldest_ < span;
       frame = after(*frame)) {
    if (frame->status != Status::sacked && frame->status != Status::lost &&
        !precedes(largest_sacked[frame->rail], frame->next_when_sent + tolerated_reordering)) {
      set_status(*frame, Status::lost);
      ++newly_lost;
    }
  }
  return newly_lost;
}

// Lost are the holes below the largest SACKed frame and, as a tail loss probe, the newest frame
// that a SACK can cover. The ACK of the probe exposes any other losses, so a peer that was only
// slow costs one retransmission and not a whole window.
void SendWindow::on_timeout() noexcept {
  Sequence probe = oldest_;
  Sequence largest_sacked = oldest_;
  for (const SentFrame* frame = first(); frame != nullptr && frame->sequence - oldest_ <= sack_bits;
       frame = after(*frame)) {
    probe = frame->sequence;
    if (frame->status == Status::sacked) largest_sacked = probe;
  }
  for (SentFrame* frame = first(); frame != nullptr; frame = after(*frame)) {
    if (frame->status == Status::sacked || frame->status == Status::lost) continue;
    const bool is_lost = frame->sequence == probe || precedes(frame->sequence, largest_sacked);
    set_status(*frame, is_lost ? Status::lost : Status::overdue);
  }
  // If every frame was SACKed, the cumulative ACK was lost, and any duplicate will elicit another.
  if (lost_ == 0) set_status(frames_.front()->control<SentFrame>(), Status::lost);
}

void SendWindow::lose_rail(Rail rail) noexcept {
  for (SentFrame* frame = first(); frame != nullptr; frame = after(*frame)) {
    if (frame->rail == rail && frame->status != Status::sacked) set_status(*frame, Status::lost);
  }
}

SentFrame& SendWindow::take_lost(const SentFrame* previous) noexcept {
  pools::Fragment* buffer =
      previous != nullptr ? pools::Fragment::holding(previous).next_queued : frames_.front();
  while (buffer->control<SentFrame>().status != Status::lost) buffer = buffer->next_queued;
  auto& frame = buffer->control<SentFrame>();
  set_status(frame, Status::in_flight);
  frame.next_when_sent = next_;
  return frame;
}

void SendWindow::reset() noexcept {
  frames_.clear();
  oldest_ = next_ = first_sequence;
  not_in_flight_ = lost_ = 0;
}

}  // namespace oriel::transport
