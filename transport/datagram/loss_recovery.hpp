// Loss detection for one connection: what to retransmit, and when.
#pragma once

#include <optional>

#include "transport/datagram/rtt_estimator.hpp"
#include "transport/datagram/send_window.hpp"
#include "transport/datagram/timer.hpp"

namespace oriel::transport {

/// A frame is declared lost in one of two ways: by the SACKs of later frames (`on_ack`), or when
/// the retransmission timer expires (`has_timed_out`, then `SendWindow::on_timeout`). The
/// connection then takes it with `SendWindow::take_lost`, and sends it again under a new header.
///
/// As in TCP, and unlike QUIC, a retransmission keeps its sequence number. Its ACK is therefore
/// ambiguous and gives no RTT sample (Karn's rule). One frame at a time is timed. `Congestion`
/// times frames of its own choice, since it must leave out the delays that the RTO must include.
class LossRecovery {
 public:
  [[nodiscard]] SendWindow& window() noexcept { return window_; }
  [[nodiscard]] const SendWindow& window() const noexcept { return window_; }
  [[nodiscard]] Duration smoothed_rtt() const noexcept { return rtt_.smoothed(); }

  [[nodiscard]] bool is_timing() const noexcept { return timed_frame_.has_value(); }
  /// Times the frame that is pushed next. `set_send_time` must follow before its ACK does.
  void time_next_frame() noexcept { timed_frame_ = window_.next(); }
  void set_send_time(Time now) noexcept { timed_since_ = now; }
  void on_retransmitted() noexcept { timed_frame_.reset(); }

  /// Takes the ACK fields of a header whose cumulative ACK is valid. Returns how many more frames
  /// are lost.
  ///
  /// A backed-off RTO stays until there is a new sample, or evidence that frames are being lost and
  /// not just delayed: a SACK, or that it took a retransmission to elicit this ACK. Otherwise an
  /// RTT that has grown beyond the RTO could never be measured.
  std::size_t on_ack(const FrameHeader& header, Time now) noexcept {
    if (window_.acknowledge(header.acknowledged)) {
      retransmit_timer_.stop();
      stall_timer_.stop();
      if ((header.flags & acks_retransmission) != 0) backoffs_ = 0;
      if (timed_frame_ && window_.is_acknowledged(*timed_frame_)) {
        backoffs_ = 0;
        rtt_.on_sample(now - timed_since_);
        timed_frame_.reset();
      }
    }
    if (header.sack == 0) [[likely]]
      return 0;
    backoffs_ = 0;
    return window_.on_sack(header.sack);
  }

  /// Runs the retransmission timer, for each tick while anything awaits an answer. Hellos and
  /// closes repeat on it too. When it expires, the RTO doubles and the timer starts again.
  [[nodiscard]] bool has_timed_out(Time now) noexcept {
    if (!retransmit_timer_.has_expired(now, rtt_.rto(backoffs_))) return false;
    retransmit_timer_.set(now + rtt_.rto(++backoffs_));
    return true;
  }
  [[nodiscard]] unsigned backoffs() const noexcept { return backoffs_; }
  void reset_backoff() noexcept { backoffs_ = 0; }
  void stop_timer() noexcept { retransmit_timer_.stop(); }
  void restart_timer() noexcept {
    reset_backoff();
    stop_timer();
  }

  /// Whether `limit` has passed since this was first asked, with nothing newly acknowledged.
  [[nodiscard]] bool has_stalled(Time now, Duration limit) noexcept {
    return stall_timer_.has_expired(now, limit);
  }

  /// Drops every frame. The RTT estimate stays, since a restarted peer is on the same path.
  void reset() noexcept {
    window_.reset();
    timed_frame_.reset();
    stall_timer_.stop();
  }

 private:
  SendWindow window_;
  RttEstimator rtt_;
  std::optional<Sequence> timed_frame_;
  Time timed_since_;
  Timer retransmit_timer_;
  Timer stall_timer_;
  unsigned backoffs_ = 0;
};

}  // namespace oriel::transport
