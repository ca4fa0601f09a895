// Loss detection for one connection: what to retransmit, and when.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "transport/datagram/rtt_estimator.hpp"
#include "transport/datagram/scoreboard.hpp"
#include "transport/datagram/send_window.hpp"
#include "transport/datagram/timer.hpp"

namespace oriel::transport {

/// A frame is declared lost some time after SACKs show that it was overtaken (`on_ack`, then
/// `detect_losses`), or as a probe when the retransmission timer expires (`has_timed_out`, then
/// `on_timeout`). The connection then sends `next_lost` again, under a new header.
///
/// As in TCP, and unlike QUIC, a retransmission keeps its sequence number. Its ACK is therefore
/// ambiguous and gives no RTT sample (Karn's rule). One frame at a time is timed. `Congestion`
/// times frames of its own choice, since it must leave out the delays that the RTO must include.
class LossRecovery {
 public:
  using Findings = Scoreboard::Findings;

  explicit LossRecovery(pools::RecyclingHeap& heap) noexcept : heap_(heap) {}

  [[nodiscard]] SendWindow& window() noexcept { return window_; }
  [[nodiscard]] const SendWindow& window() const noexcept { return window_; }
  [[nodiscard]] Duration smoothed_rtt() const noexcept { return rtt_.smoothed(); }
  /// Whether the peer is known to have a frame that has been sent.
  [[nodiscard]] bool has_arrived(Sequence sequence) const noexcept {
    return window_.is_acknowledged(sequence) || (scoreboard_ && scoreboard_->is_sacked(sequence));
  }

  /// The shortest round trip so far, which errs on the long side. `Duration::max()` if none is
  /// known.
  [[nodiscard]] Duration least_rtt() const noexcept { return least_rtt_; }
  void on_handshake(Duration taken) noexcept {
    least_rtt_ = taken;
    rtt_.on_handshake(taken);
  }
  [[nodiscard]] bool is_timing() const noexcept { return timed_frame_.has_value(); }
  /// Times the frame that is pushed next, some time after the poll at `last_poll`. `set_send_time`
  /// must follow before its ACK does.
  void time_next_frame(Time last_poll) noexcept {
    timed_frame_ = window_.next();
    timed_after_ = last_poll;
  }
  void set_send_time(Time now) noexcept { timed_since_ = now; }

  /// Whether any frame is in doubt. If not, an ACK without SACK blocks is for `on_plain_ack`, and
  /// `detect_losses` has nothing to do.
  [[nodiscard]] bool is_recovering() const noexcept { return scoreboard_ != nullptr; }

  /// Takes a header whose cumulative ACK is valid.
  ///
  /// A backed-off RTO stays until there is a new sample, or evidence that frames are being lost and
  /// not just delayed: a SACK, or that it took a retransmission to elicit this ACK. Otherwise an
  /// RTT that has grown beyond the RTO could never be measured.
  void on_plain_ack(const FrameHeader& header, Time now) noexcept {
    if (!window_.acknowledge(header.acknowledged)) return;
    retransmit_timer_.stop();
    if (backoffs_ != 0) [[unlikely]]
      on_ack_after_timeout(header);
    if (timed_frame_ && window_.is_acknowledged(*timed_frame_)) take_sample(now);
  }
  /// The same for any ACK.
  Findings on_ack(const FrameHeader& header, std::span<const SackBlock> blocks, Time now);
  Findings detect_losses(Time now) { return detect_losses({}, now); }

  /// The frame to retransmit, while the window has lost ones.
  [[nodiscard]] SentFrame& next_lost() noexcept { return scoreboard_->next_lost(); }
  void on_retransmitted(SentFrame& frame, Rail rail, Time now);
  /// Declares lost all that is in flight on `rail`.
  void lose_rail(Rail rail);

  /// Runs the retransmission timer, for each tick while anything awaits an answer. Hellos and
  /// closes repeat on it too. When it expires, the RTO doubles and the timer starts again.
  [[nodiscard]] bool has_timed_out(Time now) noexcept {
    if (!retransmit_timer_.has_expired(now, rtt_.rto(backoffs_))) return false;
    retransmit_timer_.set(now + rtt_.rto(++backoffs_));
    return true;
  }
  /// For a timeout with frames outstanding. Returns how many must be retransmitted as probes.
  std::size_t on_timeout();
  /// When `detect_losses` or `has_timed_out` next has news.
  [[nodiscard]] Time next_timeout() const noexcept;
  [[nodiscard]] bool is_timer_running() const noexcept {
    return retransmit_timer_.deadline() != Time::max();
  }
  [[nodiscard]] unsigned backoffs() const noexcept { return backoffs_; }
  void reset_backoff() noexcept { backoffs_ = 0; }
  void stop_timer() noexcept { retransmit_timer_.stop(); }
  void restart_timer() noexcept {
    reset_backoff();
    stop_timer();
  }

  /// Drops every frame. The RTT estimate stays, since a restarted peer is on the same path.
  void reset() noexcept {
    scoreboard_.reset();
    window_.reset();
    timed_frame_.reset();
  }

 private:
  Scoreboard& scoreboard();
  void on_ack_after_timeout(const FrameHeader& header) noexcept;
  [[nodiscard]] Duration reordering_window() const noexcept;
  Findings detect_losses(Findings findings, Time now);
  void take_sample(Time now) noexcept {
    backoffs_ = 0;
    rtt_.on_sample(now - timed_since_);
    least_rtt_ = std::min(least_rtt_, now - timed_after_);
    timed_frame_.reset();
  }

  SendWindow window_;
  pools::RecyclingHeap& heap_;
  Scoreboard::Ptr scoreboard_;
  Duration least_rtt_ = Duration::max();
  Duration reordering_{};  // about the most that the path has shown lately
  std::optional<Sequence> timed_frame_;
  Time timed_after_;
  Time timed_since_;
  Timer retransmit_timer_;
  [[no_unique_address]] RttEstimator rtt_;  // the fields below fill its padding
  bool has_probed_ = false;                 // since the cumulative ACK last moved
  unsigned backoffs_ = 0;
};

}  // namespace oriel::transport
