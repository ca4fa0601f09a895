// The receiving half of a connection: which frames have arrived, and when to acknowledge them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <oriel/counters.hpp>
#include <utility>

#include "transport/connection.hpp"
#include "transport/datagram/reorder_queue.hpp"
#include "transport/datagram/timer.hpp"

namespace oriel::transport {

/// Every outgoing frame piggybacks the cumulative ACK and the flow-control credit. Only a bare ACK
/// has SACK blocks. One is due at once for a frame that is urgent, out of order or a duplicate, for
/// one that fills a gap, and when a quarter of the wire's receive buffer is unacknowledged.
/// Otherwise it is delayed by `max_ack_delay`.
class AckState {
 public:
  /// `buffer_frames` is how many frames the wire holds between two polls.
  explicit AckState(std::size_t buffer_frames) noexcept
      : buffer_frames_(static_cast<std::uint16_t>(std::min(buffer_frames, max_credit))) {}

  [[nodiscard]] std::uint16_t buffer_frames() const noexcept { return buffer_frames_; }
  [[nodiscard]] Sequence expected() const noexcept { return reorder_.expected(); }
  void set_buffer_share(std::uint16_t frames) noexcept { buffer_share_ = frames; }

  /// Returns whether that is a change. The credit never falls below one frame, so that the peer's
  /// retransmissions act as window probes.
  bool set_backpressure(Backpressure backpressure) noexcept {
    return std::exchange(backpressure_, backpressure) != backpressure;
  }

  // Frames in.

  void on_ecn(bool is_marked) noexcept {
    if (is_marked) echoes_ |= ecn_echo;
  }
  /// Call it for each data frame. Returns whether the frame is to be delivered now.
  [[nodiscard]] bool on_data(const FrameHeader& header, Rail rail) noexcept {
    rail_ = rail;
    if ((header.flags & is_retransmission) != 0) echoes_ |= acks_retransmission;
    return header.sequence == reorder_.expected() && backpressure_ != Backpressure::stop;
  }
  /// Whether frames are buffered behind one that is missing.
  [[nodiscard]] bool has_gap() const noexcept { return !reorder_.empty(); }
  /// Counts the expected frame as delivered, and returns its successor if that is buffered.
  pools::FragmentPtr on_delivered(bool is_urgent) noexcept {
    (is_urgent || ++unacknowledged_ >= buffer_frames_ / 4) ? ack_now() : ack_soon();
    return reorder_.advance();
  }
  /// Buffers or drops a frame that `on_data` has turned down, and counts which.
  void on_out_of_order(Sequence sequence, pools::FragmentPtr frame, bool can_buffer,
                       Counters& counters) {
    ack_now();
    if (precedes(sequence, reorder_.expected())) {
      ++counters.dropped_duplicate;
    } else if (sequence - reorder_.expected() >= receive_window_) {
      ++counters.dropped_malformed;
    } else if (!can_buffer || backpressure_ == Backpressure::stop) {
      ++counters.dropped_no_room;
    } else {
      ++(reorder_.insert(sequence, std::move(frame)) ? counters.frames_reordered
                                                     : counters.dropped_duplicate);
    }
  }

  // ACKs out.

  void ack_now() noexcept { pending_ = Pending::immediate; }
  void ack_soon() noexcept { pending_ = std::max(pending_, Pending::delayed); }
  [[nodiscard]] bool is_ack_pending() const noexcept { return pending_ != Pending::none; }
  [[nodiscard]] bool is_ack_due() const noexcept { return pending_ == Pending::immediate; }
  /// A bare ACK goes back on the rail of the peer's latest data, which is known to work.
  [[nodiscard]] Rail rail() const noexcept { return rail_; }
  void on_tick(Time now) noexcept {
    if (pending_ == Pending::delayed && delay_timer_.has_expired(now, max_ack_delay)) ack_now();
  }
  [[nodiscard]] Time next_timeout() const noexcept { return delay_timer_.deadline(); }

  /// Fills in the header's ACK fields. `flags` join the echoes.
  void write_ack(FrameHeader& header, std::uint8_t flags) const noexcept {
    header.credit = backpressure_ == Backpressure::none ? receive_window_ : std::uint16_t{1};
    header.buffer_share = buffer_share_;
    header.flags = echoes_ | flags;
    header.acknowledged = reorder_.expected();
  }
  [[nodiscard]] Sack sack() const noexcept { return reorder_.sack(); }
  /// While there is a gap, a header alone does not say all, so the bare ACK stays due.
  void on_ack_sent(bool is_bare) noexcept {
    if (has_gap() && !is_bare) [[unlikely]]
      return;
    pending_ = Pending::none;
    unacknowledged_ = echoes_ = 0;
    delay_timer_.stop();
  }

  /// Expects the first frame of a new peer, which may have `receive_window` frames outstanding, or
  /// as many as the wire holds if that is more.
  void on_established(std::size_t receive_window = 0) noexcept {
    reorder_.reset();
    receive_window_ = static_cast<std::uint16_t>(
        std::clamp<std::size_t>(receive_window, buffer_frames_, max_credit));
  }
  /// Drops the buffered frames. The cumulative ACK stays, for `close` and `closed` to carry.
  void on_ended() noexcept {
    pending_ = Pending::none;
    reorder_.drop_buffered();
  }

 private:
  static constexpr std::size_t max_credit = 1 << 15;

  enum class Pending : std::uint8_t { none, delayed, immediate };

  Timer delay_timer_;
  [[no_unique_address]] ReorderQueue reorder_;  // the fields below fill its padding
  std::uint16_t unacknowledged_ = 0;
  std::uint16_t buffer_frames_;
  std::uint16_t buffer_share_ = buffer_frames_;
  std::uint16_t receive_window_ = buffer_frames_;
  std::uint8_t echoes_ = 0;  // the header flags that report on frames since the last ACK
  Pending pending_ = Pending::none;
  Backpressure backpressure_ = Backpressure::none;
  Rail rail_ = 0;
};

}  // namespace oriel::transport
