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

/// Every outgoing frame piggybacks the cumulative ACK, the SACK bitmap and the flow-control credit.
/// A bare ACK is due at once for a frame that is urgent, out of order or a duplicate, for one that
/// fills a gap, and when a quarter of the receive window is unacknowledged. Otherwise it is delayed
/// by `max_ack_delay`.
class AckState {
 public:
  /// `receive_window` is how many frames the peer may have outstanding.
  explicit AckState(std::size_t receive_window) noexcept
      : receive_window_(static_cast<std::uint16_t>(receive_window)) {}

  [[nodiscard]] std::size_t receive_window() const noexcept { return receive_window_; }

  /// Returns whether that is a change. The credit never falls below one frame, so that the peer's
  /// retransmissions act as window probes.
  bool set_backpressure(Backpressure backpressure) noexcept {
    credit_ = backpressure == Backpressure::none ? receive_window_ : std::uint16_t{1};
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
    (is_urgent || ++unacknowledged_ >= receive_window_ / 4) ? ack_now() : ack_soon();
    return reorder_.advance();
  }
  /// Buffers or drops a frame that `on_data` has turned down, and counts which.
  void on_out_of_order(Sequence sequence, pools::FragmentPtr frame, bool can_buffer,
                       Counters& counters) noexcept {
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

  /// Fills in the header's ACK fields. `flags` join the echoes.
  void write_ack(FrameHeader& header, std::uint8_t flags) const noexcept {
    header.credit = credit_;
    header.flags = echoes_ | flags;
    header.acknowledged = reorder_.expected();
    header.sack = reorder_.sack();
  }
  void on_ack_sent() noexcept {
    pending_ = Pending::none;
    unacknowledged_ = echoes_ = 0;
    delay_timer_.stop();
  }

  /// Expects the first frame of a new peer.
  void on_established() noexcept { reorder_.reset(); }
  /// Drops the buffered frames. The cumulative ACK stays, for `close` and `closed` to carry.
  void on_ended() noexcept {
    pending_ = Pending::none;
    reorder_.drop_buffered();
  }

 private:
  enum class Pending : std::uint8_t { none, delayed, immediate };

  ReorderQueue reorder_;
  Timer delay_timer_;
  std::uint16_t unacknowledged_ = 0;
  std::uint8_t echoes_ = 0;  // the header flags that report on frames since the last ACK
  std::uint16_t receive_window_;
  std::uint16_t credit_ = receive_window_;
  Pending pending_ = Pending::none;
  Backpressure backpressure_ = Backpressure::none;
  Rail rail_ = 0;
};

}  // namespace oriel::transport
