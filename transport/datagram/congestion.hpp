// Congestion control: how many frames one connection may have in a network that others share.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>

#include "base/basics.hpp"
#include "transport/datagram/send_window.hpp"

namespace oriel::transport {

/// A delay-based congestion window. One frame is timed in each round trip, and its ACK ends the
/// round: the window is then set from the queueing delay, ECN marks and losses of that round. A
/// window below one frame becomes pacing: one frame, and then a pause.
class Congestion {
 public:
  /// Until this there is no limit, and no other call is needed. Both windows are in frames.
  void start(std::size_t initial_window, std::size_t max_window) noexcept;

  [[nodiscard]] bool is_on() const noexcept { return is_on_; }
  /// How many frames may be in flight. Zero during a pause.
  [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
  [[nodiscard]] bool is_paused() const noexcept { return limit_ == 0; }

  /// Takes an RTT sample, and keeps the minimum, against which queueing delay is measured.
  void on_rtt_sample(Duration rtt, Time now) noexcept;
  /// Comes before the frame joins `window`. Returns whether it must ask for an immediate ACK.
  [[nodiscard]] bool on_frame_sent(const SendWindow& window, std::size_t peer_credit,
                                   Time now) noexcept;
  void on_retransmitted(Sequence sequence, Time now) noexcept;
  void on_frame_received() noexcept { has_heard_ = true; }
  /// Whether `on_ack` has a frame to look for.
  [[nodiscard]] bool is_timing() const noexcept { return timed_.has_value(); }
  /// `window` has taken this ACK. `resumed_at` is the end of this side's latest gap in polling.
  void on_ack(const FrameHeader& header, const SendWindow& window, Time resumed_at,
              Time now) noexcept;
  void on_lost(std::size_t frames) noexcept;
  void on_timeout(Time now) noexcept;
  /// Returns whether a pause has just ended.
  bool on_tick(Time now) noexcept;

 private:
  struct Round {
    bool has_sample = false;  // not if the timed frame was lost, or its RTT is unusable
    bool is_marked = false;   // by a switch, with ECN
    bool has_loss = false;
    bool used_window = false;  // at least half of it, so the sender is not application-limited
  };
  struct TimedFrame {
    Sequence sequence;
    bool is_beyond_sack;  // so that a gap before it would delay its ACK
    Time sent_at;
  };

  void end_round(Time now) noexcept;
  [[nodiscard]] float next_window() const noexcept;

  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
  float max_window_ = 0;
  float window_ = 0;
  float carried_ = 0;    // the fractions of a frame that earlier limits left out
  float loss_rate_ = 0;  // a moving average over the frames sent
  Duration latest_rtt_{};
  Duration min_rtt_ = Duration::max();  // over this period and the last
  Duration period_min_rtt_ = Duration::max();
  Time period_ends_;
  Time pause_ends_;

  Round round_;
  std::optional<TimedFrame> timed_;
  unsigned since_ack_request_ = 0;  // frames
  bool is_on_ = false;
  bool has_heard_ = true;  // from the peer, since the last timeout
};

}  // namespace oriel::transport
